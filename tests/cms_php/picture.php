<?php
// Draws a picture that is different for each name, and returns its path.
function picture($name) {
    $image = imagecreatetruecolor(640, 400);
    imagefill($image, 0, 0, crc32($name) & 0xffffff);
    imagestring($image, 5, 20, 20, $name, 0xffffff);
    $path = getenv('CMS_HOME') . "/$name";
    imagepng($image, $path);
    return $path;
}
