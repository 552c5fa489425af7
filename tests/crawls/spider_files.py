"""Writes a user's spider to a file that `scrapy runspider` takes."""

from textwrap import dedent

_IMPORTS = """\
import asyncio, dataclasses, datetime, decimal, os, re, signal
import scrapy
from scrapy import Request
from scrapy.exceptions import CloseSpider, DropItem, IgnoreRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule
from crawlproj.linkextractor import FastLinkExtractor
from crawlproj.spiders.site import SiteSpider

def path(response):
    return "/" + response.url.split("/", 3)[3]
"""


def spider_file(crawl, source):
    """Other classes in it can be named in settings as `mine.NAME`."""
    file = crawl.cwd / "mine.py"
    file.write_text(_IMPORTS + dedent(source))
    return file


def values(items, key):
    return sorted(item[key] for item in items if key in item)


def errors(result):
    return {path: record["error"] for path, record in result.by_path.items() if record["error"]}
