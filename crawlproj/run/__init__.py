"""One run of a crawl: what ties the frontier, the store and the network to Scrapy."""
