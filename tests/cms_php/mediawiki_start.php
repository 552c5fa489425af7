<?php
// Runs before every script, so that nothing need be written to /etc/mediawiki.
define('MW_CONFIG_FILE', __DIR__ . '/mediawiki_settings.php');
