<?php
// Runs before every script. WordPress looks for its settings in ABSPATH, and Debian's would read
// /etc/wordpress, so ABSPATH is a folder of links with our settings in it.
define('ABSPATH', getenv('CMS_HOME') . '/wordpress/');
if (!is_dir(ABSPATH)) {
    $draft = getenv('CMS_HOME') . '/' . getmypid();
    mkdir($draft);
    symlink(__DIR__ . '/wordpress_settings.php', "$draft/wp-config.php");
    foreach (glob('/usr/share/wordpress/*') as $path) {
        @symlink($path, "$draft/" . basename($path));
    }
    @rename($draft, ABSPATH);
}
