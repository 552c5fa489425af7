"""The project's settings. Any of them can be given on the command line as `-s NAME=VALUE`."""

from crawlproj import __version__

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

# What SiteSpider and its subclasses run on. `scrapy shell` and other spiders keep Scrapy's parts.
# These replace the *_BASE settings, so your own ITEM_PIPELINES and middlewares are added to them.
SITE_SPIDER_COMPONENTS = {
    "SCHEDULER": "crawlproj.engine.scheduler.Scheduler",
    "DOWNLOADER": "crawlproj.engine.downloader.Downloader",
    "DOWNLOAD_HANDLERS_BASE": {
        "http": "crawlproj.engine.handler.HttpHandler",
        "https": "crawlproj.engine.handler.HttpHandler",
    },
    "DOWNLOADER_MIDDLEWARES_BASE": {
        "crawlproj.middlewares.recrawl.RecrawlMiddleware": 100,
        "crawlproj.middlewares.render.RenderMiddleware": 500,
        "crawlproj.middlewares.retry.RetryMiddleware": 550,
        "crawlproj.middlewares.decoding.DecodingMiddleware": 590,
        "crawlproj.middlewares.redirect.RedirectMiddleware": 600,
        "scrapy.downloadermiddlewares.httpcache.HttpCacheMiddleware": 900,
        # Last, so that it sees a proxy that any other middleware names.
        "crawlproj.middlewares.proxy.ProxyMiddleware": 10_000,
    },
    "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": True,
    "SPIDER_MIDDLEWARES_BASE": {},
    "ITEM_PROCESSOR": "crawlproj.pipelines.Pipelines",
    "ITEM_PIPELINES_BASE": {"crawlproj.pipelines.JsonLinesPipeline": 10_000},
    "EXTENSIONS_BASE": {
        "crawlproj.engine.extensions.CoreStats": 0,
        "crawlproj.engine.extensions.CloseSpider": 0,
        "scrapy.extensions.logstats.LogStats": 0,
        "scrapy.extensions.memusage.MemoryUsage": 0,
    },
    "LOG_FORMATTER": "crawlproj.engine.logs.LogFormatter",
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}
