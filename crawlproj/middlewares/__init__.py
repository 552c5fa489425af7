"""Thin Scrapy adapters around the download of one request."""
