"""One process's share of a crawl: its loop, its records and its summary. It knows no Scrapy."""
