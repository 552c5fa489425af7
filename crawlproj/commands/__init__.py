"""Scrapy commands; each module is one."""
