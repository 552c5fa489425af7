"""Runs a page's scripts in Chromium. No Scrapy."""
