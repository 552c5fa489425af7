<?php
$data = getenv('CMS_HOME') . '/data';

$wgSitename = 'Gazetteer';
$wgServer = 'http://' . ($_SERVER['HTTP_HOST'] ?? '127.0.0.1');
$wgScriptPath = '';
$wgArticlePath = '/wiki/$1';
$wgUsePathInfo = true;
$wgSecretKey = str_repeat('test', 16);
$wgLogos = ['1x' => '/resources/assets/change-your-logo.svg'];

$wgDBtype = 'sqlite';
$wgDBname = 'wiki';
$wgSQLiteDataDir = $data;
$wgCacheDirectory = "$data/cache";
$wgLocalisationCacheConf['store'] = 'array';
// Caches and sessions have a database of their own, as the installer advises for SQLite.
$wgObjectCaches[CACHE_DB] = [
    'class' => SqlBagOStuff::class,
    'server' => [
        'type' => 'sqlite', 'dbname' => 'wikicache', 'tablePrefix' => '', 'flags' => 0,
        'dbDirectory' => $data, 'trxMode' => 'IMMEDIATE', 'variables' => ['synchronous' => 'OFF'],
    ],
];
$wgJobRunRate = 0;

$wgEnableUploads = true;
$wgUploadDirectory = "$data/images";

$wgPingback = false;
$wgUseInstantCommons = false;
$wgEnableEmail = false;

wfLoadSkin('Vector');
$wgDefaultSkin = 'vector';

if (getenv('CMS_PRIVATE')) {
    foreach (['read', 'edit', 'createaccount'] as $right) {
        $wgGroupPermissions['*'][$right] = false;
    }
}
