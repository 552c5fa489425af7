"""Work that may touch any host, and so waits for a transaction that has the whole crawl."""

from collections.abc import Collection

from crawlproj.store.families import release_suspects
from crawlproj.store.intake import spread_depths
from crawlproj.store.urls import Row, Urls


def follow_up(urls: Urls, shallower: list[Row], hosts: Collection[str]) -> None:
    """Pass on the depths of fetched pages that have shrunk, and let the hosts' suspects go."""
    job = urls.job
    if urls.locks is not None:
        rows = [*((row.id, "") for row in shallower), *((0, host) for host in hosts)]
        urls.db.run("INSERT INTO pending SELECT * FROM ROWS(id int, host text) r", rows=rows)
        job.pending += len(rows)
        return
    if job.pending:
        urls.flush()
        left = urls.db.run("DELETE FROM pending RETURNING id, host")
        shallower = shallower + urls.where_in("id", {id_ for id_, _ in left if id_})
        hosts = {*hosts, *(host for _, host in left if host)}
        job.pending = 0
    spread_depths(urls, shallower)
    if hosts:
        release_suspects(urls, hosts)
