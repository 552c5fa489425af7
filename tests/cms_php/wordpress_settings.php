<?php
define('DB_HOST', 'localhost:' . getenv('CMS_HOME') . '/mariadb.socket');
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
$table_prefix = 'wp_';

define('WP_HOME', 'http://' . ($_SERVER['HTTP_HOST'] ?? '127.0.0.1'));
define('WP_SITEURL', WP_HOME);
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);

require_once ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn() => new WP_Error('offline', 'This site asks no other.'));
add_filter('pre_wp_mail', fn() => true);
// A browser would fetch avatars and emoji from other hosts.
add_filter('pre_option_show_avatars', fn() => 0);
add_action('init', fn() => remove_action('wp_head', 'print_emoji_detection_script', 7));
add_filter('upload_dir', function ($folder) {
    $base = getenv('CMS_HOME') . '/data/uploads';
    return ['basedir' => $base, 'path' => $base . $folder['subdir']] + $folder;
});
if (getenv('CMS_PRIVATE')) {
    add_action('template_redirect', function () {
        is_user_logged_in() || is_robots() || auth_redirect();
    }, 0);
}

require_once ABSPATH . 'wp-settings.php';
