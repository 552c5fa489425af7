import json

import pytest

from crawlproj.content.document import Document
from crawlproj.content.metadata import read_metadata


def read(html):
    return read_metadata(Document(html, "https://example.org/"))


def json_ld(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


@pytest.mark.parametrize(
    ("html", "author"),
    [
        (
            '<p itemscope itemtype="https://schema.org/Article"><b itemprop=author itemscope></b>',
            None,
        ),
        ('<meta name="Author" content=" Ada\n Lind ">', "Ada Lind"),
        (
            '<meta name=citation_author content="Lind, A."><meta name=citation_author content=Oy>',
            "Lind, A.; Oy",
        ),
        ('<meta property="article:author" content="https://example.org/ada">', None),
        (json_ld({"@type": "NewsArticle", "author": [{"name": "Ada"}, "Bo"]}), "Ada; Bo"),
        (
            json_ld(
                {
                    "@graph": [
                        {"@type": "Article", "author": {"@id": "#a"}},
                        {"@id": "#a", "name": "Ada"},
                    ]
                }
            ),
            "Ada",
        ),
        (
            '<p itemscope itemtype="https://schema.org/BlogPosting"><b itemprop=author>Ada</b>',
            "Ada",
        ),
        (json_ld({"@type": "Product", "review": {"@type": "Review", "author": "Bo"}}), None),
        (
            '<script type="application/ld+json">{"@type": </script><meta name=author content=Ada>',
            "Ada",
        ),
    ],
)
def test_author(html, author):
    assert read(html) == {"author": author, "published": None}


@pytest.mark.parametrize(
    ("written", "published"),
    [
        ("2024-03-09", "2024-03-09"),
        ("2024-03-09T08:05:00.120Z", "2024-03-09T08:05:00+00:00"),
        ("2024/3/9", "2024-03-09"),
        ("Sat, 09 Mar 2024 08:05:00 GMT", "2024-03-09"),
        ("March 9, 2024", "2024-03-09"),
        ("09/03/2024", None),
        ("2024-13-45", None),
        ("0001-01-01T00:00:00Z", None),
        ("soon", None),
    ],
)
def test_published(written, published):
    meta = f'<meta property="article:published_time" content="{written}">'
    item = json_ld({"@type": "Article", "datePublished": written})
    assert read(meta)["published"] == read(item)["published"] == published
