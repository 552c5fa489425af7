import pytest

from crawlproj.content.document import Document


def root(html):
    return f'<template shadowrootmode="open">{html}</template>'


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (f"<x-a>{root('1<slot></slot>3')}2</x-a>", "123"),
        (f"<x-a>{root('<slot name=a></slot><slot>2</slot>')}<b slot=a>1</b></x-a>", "12"),
        (f"<x-a>{root('1')}for browsers without shadow roots</x-a>", "1"),
        (f"<x-a>{root(f'1<x-b>{root("2<slot></slot>4")}<slot></slot></x-b>')}3</x-a>", "1234"),
        (f"<x-a>{root('1<slot></slot>')}<x-b>{root('2')}</x-b></x-a>", "12"),
    ],
)
def test_text_stands_where_a_browser_shows_it(html, text):
    body = Document(html, "https://a.test/").tree.select_one("body")
    assert (body.text, body.select("template, slot")) == (text, [])
