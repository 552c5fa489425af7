"""python crawlee_parsel.py SEED...: crawls with Crawlee, in an environment of its own."""

import asyncio
import json
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient

CONNECTIONS = 32


async def crawl(seeds, output):
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=CONNECTIONS,
            desired_concurrency=CONNECTIONS,
            max_concurrency=CONNECTIONS,
        ),
        respect_robots_txt_file=True,
        max_request_retries=0,
        configure_logging=False,
    )

    @crawler.router.default_handler
    async def take_page(context):
        title = context.selector.css("title::text").get()
        print(json.dumps({"url": context.request.url, "title": title}), file=output)
        await context.enqueue_links(strategy="same-origin")

    await crawler.run(seeds)


if __name__ == "__main__":
    with Path("out.jsonl").open("w") as output:
        asyncio.run(crawl(sys.argv[1:], output))
