"""Spiders that Scrapy finds by name."""
