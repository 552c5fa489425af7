"""Sockets, proxies and the browser. No Scrapy."""
