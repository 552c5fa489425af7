"""A made-up web of any size. A page follows from its address alone, so nothing is stored."""

import random
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import shake_128
from struct import unpack

_FAN_OUT = 5
_PARAGRAPHS = 3
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_MENU = "".join(f'<li><a href="/{n}.html">Section</a>' for n in range(1, 4))


@lru_cache(maxsize=1 << 17)
def address_of(host):
    """From 127.1.0.1 on."""
    return f"127.{1 + host // 62_500}.{host // 250 % 250}.{1 + host % 250}"


def host_at(address):
    _, high, middle, low = map(int, address.split("."))
    return (high - 1) * 62_500 + middle * 250 + low - 1


def path_of(page):
    return f"/{page}.html" if page else "/"


@cache
def _text():
    """Words with the skewed frequencies of a real language."""
    chance = random.Random(0)
    words = ["".join(chance.choices(_SYLLABLES, k=chance.randint(1, 4))) for _ in range(20_000)]
    weights = [1 / rank for rank in range(10, len(words) + 10)]
    return " ".join(chance.choices(words, weights, k=300_000))


def _passage(pick, length):
    text = _text()
    start = pick % (len(text) - 2 * length)
    return text[start : start + length + pick % 251 * length // 251]


@cache
def _furniture():
    """What makes real pages large: nested cards and inline scripts, with few words."""
    cards = (
        f'<div class="card card-{n % 9} grid-col" data-track="{n * 7919:x}"><div class="card-body">'
        f'<span class="label">{_passage(n * 7919, 30)}</span></div></div>'
        f'<script>window.state.push({{"id": {n}, "text": "{_passage(n * 104_729, 150)}"}})</script>'
        for n in range(4000)
    )
    return list(cards)


@dataclass(frozen=True, kw_only=True)
class Web:
    """A host's pages form a tree, and so do the hosts. No link leaves the web."""

    hosts: int = 1
    pages: int = 100
    """On each host. A page beyond that is served too, but nothing links to it."""
    far_links: int = 0
    """On each page, to any page of any host."""
    popular_links: int = 0
    """On each page, to one of the first hundred pages of any host."""
    page_bytes: int = 0
    """Pads each page to about this size."""
    latency: float = 0
    first_host_latency: float = 0
    tls: bool = False
    gzip: bool = False

    def url(self, host, page, port):
        return f"{'https' if self.tls else 'http'}://{address_of(host)}:{port}{path_of(page)}"

    def html(self, host, page, port):
        count = 1 + _PARAGRAPHS + self.far_links + self.popular_links
        picks = unpack(f"{count}Q", shake_128(b"%d %d" % (host, page)).digest(8 * count))
        links = [path_of(child) for child in _children(page, self.pages)]
        if page == 0:
            links += [self.url(child, 0, port) for child in _children(host, self.hosts)]
        for n, pick in enumerate(picks[1 + _PARAGRAPHS :]):
            among = self.pages if n < self.far_links else min(self.pages, 100)
            links.append(self.url(pick % self.hosts, (pick >> 24) % among, port))
        title = _passage(picks[0], 25)
        paragraphs = "".join(
            f"<p>{_passage(pick, 300)}.</p>" for pick in picks[1 : 1 + _PARAGRAPHS]
        )
        anchors = "".join(f'<li><a href="{link}">More</a>' for link in links)
        return (
            f'<!doctype html><html lang="en"><head><title>{title}</title></head><body>'
            f'<nav><ul><li><a href="/">Home</a>{_MENU if self.pages > 3 else ""}</ul></nav>'
            f'<main><h1>{title}</h1><span class="price">{picks[0] % 1000}.99</span>{paragraphs}'
            f"<ul>{anchors}</ul></main>{self._padding(picks[0])}</body></html>"
        ).encode()

    def _padding(self, pick):
        if not self.page_bytes:
            return ""
        cards = _furniture()
        count = self.page_bytes // _card_bytes()
        start = pick % (len(cards) - count)
        return "".join(cards[start : start + count])


@cache
def _card_bytes():
    return sum(map(len, _furniture())) // len(_furniture())


def _children(node, size):
    return range(node * _FAN_OUT + 1, min((node + 1) * _FAN_OUT + 1, size))
