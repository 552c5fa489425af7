"""The MediaWiki and WordPress sites that other tests and the benchmarks rely on."""

from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
from parsel import Selector

from tests.cms import MediaWiki, WordPress


@pytest.mark.parametrize("software", [MediaWiki, WordPress])
def test_a_private_site_shows_its_articles_and_edits_for_as_long_as_a_login_lasts(software):
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def read(url, form=None):
        with browser.open(url, form and urlencode(form).encode()) as response:
            return response.read().decode()

    with software(articles=12, private=True) as site:
        first, text = site.article_urls[0], site.articles[0].paragraphs[-1]
        assert text not in read(first)

        form = Selector(read(site.login_url)).xpath("//form[.//input[@type='password']]")
        fields = {i.attrib["name"]: i.attrib.get("value", "") for i in form.css("[type=hidden]")}
        fields.pop("redirect_to", None)
        read(urljoin(site.login_url, form.attrib["action"]), fields | site.login_fields)

        site.clear_log()
        for article, url in zip(site.articles, site.article_urls, strict=True):
            assert article.paragraphs[-1] in read(url)
        # nginx logs a request after it has answered, so the login's last may come first.
        logged = [served.path for served in site.log() if served.path in site.article_paths]
        assert logged[:11] == site.article_paths[:11]

        page = Selector(read(first))
        assert site.article_paths[1] in page.css("a::attr(href)").getall()
        with browser.open(urljoin(first, page.css("img[src*=Picture]").attrib["src"])) as image:
            assert image.read().startswith(b"\x89PNG")

        site.edit(4, "The ferry now runs on Sundays.")
        assert "The ferry now runs on Sundays." in read(site.article_urls[4])

        site.end_sessions()
        assert text not in read(first)
