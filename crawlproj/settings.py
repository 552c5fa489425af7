"""The project's settings. Any of them can be given on the command line as `-s NAME=VALUE`."""

from crawlproj.version import __version__

BOT_NAME = "crawlproj"
SPIDER_MODULES = ["crawlproj.spiders"]
NEWSPIDER_MODULE = "crawlproj.spiders"
COMMANDS_MODULE = "crawlproj.commands"
ASYNCIO_EVENT_LOOP = "uvloop.Loop"
LOG_LEVEL = "INFO"
LOG_VERSIONS: list[str] = []

USER_AGENT = f"crawlproj/{__version__}"
DEFAULT_REQUEST_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
ROBOTSTXT_OBEY = True
DOWNLOAD_DELAY = 1
# CONCURRENT_REQUESTS_PER_DOMAIN, unless set, is 1 for a host with a delay and 8 for one without.
CONCURRENT_REQUESTS = 64
# What shares one delay: "host", "domain" or "ip".
POLITENESS_KEY = "host"
# Seconds that a crawl with nothing else to do waits for a host that is down.
OUTAGE_PATIENCE = 600

RETRY_TIMES = 2
RETRY_HTTP_CODES = [408, 429, *range(500, 600)]
DOWNLOAD_TIMEOUT = 30
DOWNLOAD_MAXSIZE = 32 * 1024 * 1024
DOWNLOAD_VERIFY_CERTIFICATES = True
ALLOW_PRIVATE_ADDRESSES = False
URLLENGTH_LIMIT = 8000

ROTATING_PROXY_LIST: list[str] = []
ROTATING_PROXY_LIST_PATH = None
ROTATING_PROXY_BACKOFF_BASE = 10
ROTATING_PROXY_BACKOFF_CAP = 600

WARC_FILE_SIZE = 1_000_000_000
FEED_EXPORT_ENCODING = "utf-8"
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

# The formats that the add-on adds to Scrapy's feeds.
TABLE_EXPORTERS = {
    "xlsx": "crawlproj.exporters.xlsx.XlsxItemExporter",
    "parquet": "crawlproj.exporters.parquet.ParquetItemExporter",
}

# What the add-on sets for a spider that is no SiteSpider. That keeps Scrapy's other defaults.
FOR_OTHER_SPIDERS = {"ROBOTSTXT_OBEY": True, "REFERRER_POLICY": "scrapy-default"}

# The add-on's components. They replace the *_BASE settings, so your own are added to them.
HTTP_HANDLER = "crawlproj.engine.handler.HttpHandler"
COMPONENTS = {
    "SCHEDULER": "crawlproj.engine.scheduler.Scheduler",
    "DOWNLOADER": "crawlproj.engine.downloader.Downloader",
    "DOWNLOADER_MIDDLEWARES_BASE": {
        "crawlproj.middlewares.recrawl.RecrawlMiddleware": 100,
        "crawlproj.middlewares.credentials.CredentialsMiddleware": 250,
        "scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware": 300,
        "scrapy.downloadermiddlewares.downloadtimeout.DownloadTimeoutMiddleware": 350,
        "crawlproj.middlewares.headers.DefaultHeadersMiddleware": 400,
        "crawlproj.middlewares.headers.UserAgentMiddleware": 500,
        "crawlproj.middlewares.render.RenderMiddleware": 510,
        "crawlproj.middlewares.retry.RetryMiddleware": 550,
        "crawlproj.middlewares.outside.OutsideMiddleware": 552,
        "crawlproj.middlewares.login.LoginMiddleware": 555,
        "scrapy.downloadermiddlewares.jsonvalidation.JsonValidationMiddleware": 560,
        "crawlproj.middlewares.redirect.MetaRefreshMiddleware": 580,
        "crawlproj.middlewares.decoding.DecodingMiddleware": 590,
        "crawlproj.middlewares.redirect.RedirectMiddleware": 600,
        "crawlproj.middlewares.digest.DigestMiddleware": 650,
        "crawlproj.middlewares.cookies.CookiesMiddleware": 700,
        "crawlproj.middlewares.folder.FolderMiddleware": 880,
        "crawlproj.middlewares.warc.WarcMiddleware": 890,
        "scrapy.downloadermiddlewares.httpcache.HttpCacheMiddleware": 900,
        # Last, so that it sees a proxy that any other middleware names.
        "crawlproj.middlewares.proxy.ProxyMiddleware": 10_000,
    },
    "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": True,
    "SPIDER_MIDDLEWARES_BASE": {
        "crawlproj.engine.start.StartMiddleware": -10_000,
        "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware": 50,
        "scrapy.spidermiddlewares.stickymeta.StickyMetaParamsMiddleware": 1000,
    },
    "ITEM_PROCESSOR": "crawlproj.engine.pipelines.Pipelines",
    "ITEM_PIPELINES_BASE": {"crawlproj.pipelines.JsonLinesPipeline": 1_000_000},
    "EXTENSIONS_BASE": {
        "crawlproj.engine.lifecycle.Lifecycle": -10_000,
        "crawlproj.engine.extensions.CoreStats": 0,
        "crawlproj.engine.extensions.CloseSpider": 0,
        "crawlproj.engine.extensions.SpiderState": 0,
        "scrapy.extensions.logcount.LogCount": 0,
        "scrapy.extensions.logstats.LogStats": 0,
        "scrapy.extensions.memusage.MemoryUsage": 0,
    },
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}
# These act only on what a spider, another component, a login or HTTPAUTH_USER gives them.
FOR_OWN_CODE = (
    "scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware",
    "scrapy.downloadermiddlewares.downloadtimeout.DownloadTimeoutMiddleware",
    "crawlproj.middlewares.redirect.MetaRefreshMiddleware",
    "crawlproj.middlewares.redirect.RedirectMiddleware",
)
# These are slow to import, so each is loaded only if its setting is on.
OPTIONAL_EXTENSIONS = {
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
    "MEMDEBUG_ENABLED": "scrapy.extensions.memdebug.MemoryDebugger",
}
# Naming one of Scrapy's middlewares in DOWNLOADER_MIDDLEWARES moves or switches off ours.
REPLACED_MIDDLEWARES = {
    f"scrapy.downloadermiddlewares.{scrapys}": ours and f"crawlproj.middlewares.{ours}"
    for scrapys, ours in {
        "cookies.CookiesMiddleware": "cookies.CookiesMiddleware",
        "defaultheaders.DefaultHeadersMiddleware": "headers.DefaultHeadersMiddleware",
        "useragent.UserAgentMiddleware": "headers.UserAgentMiddleware",
        "httpcompression.HttpCompressionMiddleware": "decoding.DecodingMiddleware",
        "redirect.MetaRefreshMiddleware": "redirect.MetaRefreshMiddleware",
        "redirect.RedirectMiddleware": "redirect.RedirectMiddleware",
        "retry.RetryMiddleware": "retry.RetryMiddleware",
        "httpproxy.HttpProxyMiddleware": "",
        "stats.DownloaderStats": "",
        "robotstxt.RobotsTxtMiddleware": "",
    }.items()
}
