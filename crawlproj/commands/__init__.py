"""Scrapy commands; each module but `jobs` is one."""
