"""Who wrote a page and when it was published, as its metadata says."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from email.utils import parsedate_tz

from crawlproj.content.document import Document
from crawlproj.content.structured import StructuredData

# A review or a comment has an author too, who did not write the page.
_WORKS = frozenset(
    "Article NewsArticle AnalysisNewsArticle OpinionNewsArticle ReportageNewsArticle "
    "ReviewNewsArticle TechArticle ScholarlyArticle Report BlogPosting LiveBlogPosting "
    "SocialMediaPosting DiscussionForumPosting Question Recipe HowTo".split()
)
_PAGES = frozenset(["WebPage", "MedicalWebPage", "ItemPage", "FAQPage", "CreativeWork"])
# The names of meta tags, the most trusted first.
_AUTHOR_TAGS = (
    "citation_author author article:author dc.creator dcterms.creator parsely-author".split()
)
_DATE_TAGS = (
    "article:published_time citation_publication_date citation_date dcterms.issued dc.date.issued "
    "parsely-pub-date pubdate publish-date publish_date dcterms.date dc.date date"
).split()
_ADDRESS = re.compile(r"(?:https?:)?/|www\.")
_NUMERIC_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_LONGEST = 300


def read_metadata(page: Document) -> dict[str, str | None]:
    """The record's `author` and `published`."""
    tags: dict[str, list[str]] = {}
    for meta in page.tree.select("meta"):
        name = meta.attr("property") or meta.attr("name") or ""
        tags.setdefault(name.lower(), []).append(meta.attr("content") or "")
    # The parser has an index for a selector of one tag, and for no list of several.
    has_items = any(map(page.tree.select_one, ("script[type*='ld+json' i]", "[itemscope]")))
    items = StructuredData(page.tree, page.base) if has_items else None

    def candidates(property: str, names: list[str]) -> Iterator[list[str]]:
        if items:
            yield items.of_first(_WORKS, [property])
            yield items.of_first(_PAGES, [property])
        yield from (tags[name] for name in names if name in tags)

    authors = map(_authors, candidates("author", _AUTHOR_TAGS))
    dates = (_iso(text) for texts in candidates("datePublished", _DATE_TAGS) for text in texts)
    return {
        "author": next(filter(None, authors), None),
        "published": next(filter(None, dates), None),
    }


def _authors(values: list[str]) -> str:
    """A name may hold a comma. Some sites give a profile's address in its place."""
    names = dict.fromkeys(" ".join(value[:_LONGEST].split()) for value in values)
    return "; ".join(name for name in names if name and not _ADDRESS.match(name))


def _iso(text: str) -> str | None:
    """In ISO 8601, with the time only if the page gives it in that form."""
    text = text[:_LONGEST].strip()
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if moment.year == 1:  # What some systems write for no date.
            return None
        return moment.isoformat(timespec="seconds") if ":" in text else moment.date().isoformat()
    with suppress(ValueError, OverflowError):
        if found := _NUMERIC_DATE.match(text):
            return date(*map(int, found.groups())).isoformat()
        if parts := parsedate_tz(text) or parsedate_tz(f"{text} 00:00"):
            return date(*parts[:3]).isoformat()
    return None
