import json
from collections import Counter

from tests.sites import Answer, graph, page, tree


def test_counts_agree_with_the_records(untidy):
    status = untidy.json("status")
    records = untidy.records.values()
    failed = [r for r in records if r["error"] or r["status"] >= 400]
    assert untidy.records["/cut"]["status"] == 200, "a failure that its status does not show"
    assert (status["fetched"], status["failed"]) == (len(records) - len(failed), len(failed))
    assert status["queued"] == 0
    reasons = ("robots", "deny", "asset", "depth", "nofollow")
    assert status["skipped"] == {"scope": 2, **dict.fromkeys(reasons, 1)}
    assert "fresh" not in status

    tried = {int(d): n["fetched"] + n["failed"] for d, n in status["depths"].items()}
    assert tried == {**Counter(record["depth"] for record in records), 3: 0}
    assert status["depths"]["3"]["skipped"] == {"depth": 1}
    assert list(status["hosts"]) == [untidy.site.host, "elsewhere.invalid"]
    assert status["hosts"][untidy.site.host]["failed"] == len(failed)
    assert status["hosts"]["elsewhere.invalid"]["skipped"] == {"scope": 2}

    rows = [line.split() for line in untidy.run("status").stdout.splitlines()]
    assert ["fetched", str(status["fetched"])] in rows
    assert ["by", "robots.txt", "1"] in rows
    assert ["elsewhere.invalid", "0", "0", "0", "2"] in rows


def test_max_age_splits_the_fetched(untidy):
    young, old = (untidy.json("status", "--max-age", age) for age in ("7d", "0s"))
    assert (young["fresh"], young["expired"]) == (young["fetched"], 0)
    assert (old["fresh"], old["expired"]) == (0, young["fetched"])
    assert old["depths"]["0"]["expired"] == 1


def test_urls_left_by_the_page_limit_are_queued(serve, crawl):
    site = serve(tree(6))
    crawl(site.url, CLOSESPIDER_PAGECOUNT=2)
    status = json.loads(crawl.command("status", "job", "--json").stdout)
    assert (status["state"], status["fetched"], status["queued"]) == ("limit", 2, 4)
    assert "CLOSESPIDER_PAGECOUNT" in crawl.command("page", "job", f"{site.url}5").stdout


def test_a_host_that_is_waited_for_is_named(serve, crawl):
    site = serve(graph({"/": []}))
    down = serve({"/robots.txt": Answer(status=503), "/": page("down")}, address="127.0.0.2")
    crawl(f"{site.url} {down.url}", RETRY_TIMES=0, OUTAGE_PATIENCE=1, code=3)
    status = json.loads(crawl.command("status", "job", "--json").stdout)
    assert (status["state"], status["hosts"][down.host]["queued"]) == ("stopped", 1)
    assert "robots.txt" in status["waiting"][down.host]
    said = crawl.command("page", "job", down.url).stdout
    assert f"Queued: it is waiting for {down.host} ({status['waiting'][down.host]})" in said
