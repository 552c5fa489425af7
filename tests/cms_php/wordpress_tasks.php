<?php
// Runs the task that standard input names, in JSON.
$given = json_decode(file_get_contents('php://stdin'));
if ($given->task === 'fill') {
    define('WP_INSTALLING', true);
}
require ABSPATH . 'wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
require __DIR__ . '/picture.php';

function paragraphs($texts) {
    return implode("\n", array_map(fn($text) => "<p>$text</p>", $texts));
}

function figure($article, $post) {
    $file = ['name' => $article->image, 'tmp_name' => picture($article->image)];
    $image = media_handle_sideload($file, $post);
    $source = wp_make_link_relative(wp_get_attachment_url($image));
    return "<figure><img class=\"wp-image-$image\" src=\"$source\" alt=\"A picture\"></figure>";
}

function fill($given) {
    global $wp_rewrite;
    wp_install('Gazette', 'Admin', 'admin@example.invalid', true, '', $given->password);
    wp_create_user($given->user, $given->password, 'reader@example.invalid');
    // The sample post and page link to other hosts.
    wp_delete_post(1, true);
    wp_delete_post(2, true);
    $wp_rewrite->set_permalink_structure('/%year%/%monthnum%/%day%/%postname%/');
    update_option('rewrite_rules', '');
    $widgets = ['search', 'calendar', 'archives', 'categories', 'meta'];
    foreach ($widgets as $widget) {
        update_option("widget_$widget", [2 => [], '_multiwidget' => 1]);
    }
    $sidebar = array_map(fn($widget) => "$widget-2", $widgets);
    update_option('sidebars_widgets', ['sidebar-1' => $sidebar, 'array_version' => 3]);

    $posts = $paths = [];
    foreach ($given->articles as $article) {
        $texts = array_slice($article->paragraphs, 0, $article->revised ? -1 : null);
        $posts[] = $post = wp_insert_post([
            'post_title' => $article->title,
            'post_content' => paragraphs($texts),
            'post_date' => $article->date,
            'post_status' => 'publish',
            'post_author' => 1,
            'post_category' => [wp_create_category($article->category)],
        ]);
        $paths[] = wp_make_link_relative(get_permalink($post));
    }
    foreach ($given->articles as $number => $article) {
        $post = $posts[$number];
        $links = array_map(
            fn($other) => "<a href=\"$paths[$other]\">{$given->articles[$other]->title}</a>",
            $article->related,
        );
        $text = paragraphs([...$article->paragraphs, 'See also ' . implode(', ', $links) . '.']);
        if ($article->revised) {
            wp_save_post_revision($post);
            wp_insert_comment([
                'comment_post_ID' => $post,
                'comment_author' => 'A neighbour',
                'comment_date' => $article->date,
                'comment_content' => "Thank you for writing about $article->title.",
            ]);
        }
        $figure = $article->image ? figure($article, $post) : '';
        wp_update_post(['ID' => $post, 'post_content' => $figure . $text]);
    }
    file_put_contents(getenv('CMS_HOME') . '/data/paths.json', json_encode($paths));
}

function edit($given) {
    $titles = [$given->title, esc_html($given->title)];
    $post = array_merge(...array_map(fn($title) => get_posts(['title' => $title]), $titles))[0];
    $text = $post->post_content . paragraphs([$given->paragraph]);
    wp_update_post(wp_slash(['ID' => $post->ID, 'post_content' => $text]));
}

function end_sessions($given) {
    WP_Session_Tokens::get_instance(get_user_by('login', $given->user)->ID)->destroy_all();
}

($given->task)($given);
echo 'done';
