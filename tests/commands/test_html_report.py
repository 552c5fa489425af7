"""The HTML report, as headless Chromium shows it."""

from contextlib import contextmanager

import pytest

from crawlproj.reports import charts
from crawlproj.reports.graph import Page
from tests.commands.generated import DEAD, generate, status_of, url_of
from tests.commands.untidy import HOSTILE
from tests.needs import missing, program


@contextmanager
def shown(path, width=1280):
    """Per test, since Playwright keeps an event loop running in this thread."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("the package playwright")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        tab = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        requests, problems = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("pageerror", problems.append)
        tab.goto(path.as_uri())
        tab.wait_for_selector("#pages td")
        yield tab
        browser.close()
        assert (requests, problems) == ([path.as_uri()], [])


def cells(tab, section, column=1):
    return tab.locator(f"#{section} td:nth-child({column})").all_inner_texts()


def test_charts_and_tables_show_the_findings(untidy, tmp_path):
    path = tmp_path / "report.html"
    assert untidy.run("report", "--html", path, code=1).stdout == ""
    with shown(path) as tab:
        assert tab.inner_text("h1") == untidy.site.host
        assert tab.inner_text("#status-chart .bars").split()[:3] == ["200", "OK", "16"]
        assert tab.locator("#depth-chart b").all_inner_texts() == ["1", "25", "1"]
        assert sum(map(int, tab.locator("#time-chart b").all_inner_texts())) == 27
        heights = [bar.bounding_box()["height"] for bar in tab.locator("#depth-chart i").all()]
        assert heights[1] == pytest.approx(25 * heights[0], rel=0.02)

        assert cells(tab, "broken_links")[0] == "/missing\n404 Not Found"
        assert "/quiet" in cells(tab, "broken_links", 2)[0]
        assert cells(tab, "redirects")[1] == "/old\n301 → /older\n302 → /new"
        assert cells(tab, "titles") == ["Same"]
        assert cells(tab, "orphans") == ["/orphan\norphan"]

        tab.fill("#broken_links input", "QUIET")
        assert cells(tab, "broken_links") == ["/missing\n404 Not Found"]
        tab.fill("#broken_links input", "no such thing")
        assert tab.inner_text("#broken_links .pager span") == "Nothing matches"

        tab.fill("#pages input", "hostile")
        assert tab.text_content("#pages td small") == HOSTILE
        assert tab.locator("img").count() == 0
        assert tab.get_attribute("#pages td a", "title") == untidy.url("/hostile")
        tab.click("#pages td a")
        assert tab.text_content("#view h2") == HOSTILE
        assert tab.get_attribute("#view .card a", "href") == untidy.url("/hostile")
        assert tab.locator("img").count() == 0
        tab.go_back()

        tab.fill("#pages input", "")
        for width in (1280, 870, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_a_large_report_is_drawn_a_page_at_a_time(crawl, tmp_path):
    size = 3000
    generate(tmp_path / "job", size)
    crawl.command("report", "job", "--html", "report.html", code=1)
    good = sum(status_of(number) == 200 for number in range(size))
    assert (tmp_path / "report.html").stat().st_size < 130 * size
    with shown(tmp_path / "report.html") as tab:
        assert tab.locator("*").count() < 2000
        assert tab.get_attribute("#broken_links td a", "href") == url_of(DEAD)
        assert cells(tab, "broken_links", 3)[0] == f"{good:,}"
        tab.click("#broken_links .more:visible")
        assert tab.inner_text("#broken_links .more:visible") == f"and {good - 203:,} more"
        tab.fill("#broken_links input", "item-2999.")
        assert cells(tab, "broken_links", 2)[0].startswith("/catalogue/89/item-2999.html")

        tab.click("#pages .next")
        assert tab.inner_text("#pages .pager span") == "26–50 of 3,000"
        tab.click("#pages th:has-text('Links in') button")
        assert cells(tab, "pages", 4)[0] == f"{good:,}"
        tab.click("#pages th:has-text('Links in') button")
        assert int(cells(tab, "pages", 4)[0]) < 30


def test_charts_stay_small_for_deep_and_long_crawls():
    pages = [
        Page("", depth=n, status=200 + n, fetched_at=f"2027-{n % 12 + 1:02}-01T00:00:00Z")
        for n in range(600)
    ]
    for bars in (charts.by_depth(pages), charts.by_outcome(pages), charts.over_time(pages)[0]):
        assert len(bars) <= 48
        assert sum(bar.value for bar in bars) == 600
    assert charts.by_depth(pages)[0].label == "0–59"
