"""Chooses one page for each distinct piece of content, and says why each other is left out.

A canonical link or a URL that says "print" only names a candidate for the original. The text must
bear that out, since sites get their canonicals wrong, and write about printing.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from xxhash import xxh3_128_digest

from crawlproj.content.similarity import PageText
from crawlproj.urls import fingerprint, host_of, origin_of, path_of

_PRINT = r"print(?:able|[-_]?(?:er-?friendly|friendly|version|view|page|thread))?"
_PRINT_PART = re.compile(
    rf"""/_?{_PRINT}(?:\.\w+)?(?=[/?]|$)     # /print/story, /printthread.php
    | [-_.]{_PRINT}(?=\.\w+$|/?$)             # /story-print.html
    | [?&](?:\w+=)?{_PRINT}(?:=\w*)?(?=&|$)   # ?print=1, ?view=print""",
    re.IGNORECASE | re.VERBOSE,
)
_SKETCH = 8
"""Texts are compared if they share one of their this many smallest shingles (a MinHash)."""
_MANY = 5
_MOST_HOPS = 20


class Reason(StrEnum):
    """The values of `left_out` in a corpus's index."""

    NOINDEX = "noindex"
    CANONICAL = "canonical"
    PRINT_VIEW = "print_view"
    DUPLICATE = "duplicate"
    NEAR_DUPLICATE = "near_duplicate"
    NO_TEXT = "no_text"
    FAILED = "failed"


@dataclass(slots=True, eq=False)
class Candidate:
    """A page that has text. The text itself stays on disk, under the number `place`."""

    url: str
    depth: int
    canonical: str | None
    referer: str | None
    lang: str
    place: int
    content_digest: bytes
    facts_digest: bytes
    left_out: Reason | None = None
    same_as: Candidate | None = None

    @property
    def original(self) -> Candidate:
        """The page that stands for this one in the corpus."""
        page = self
        while page.same_as:
            # Each walk halves the way, or a long chain of copies would take quadratic time.
            page.same_as = page.same_as.same_as or page.same_as
            page = page.same_as
        return page

    @property
    def url_without_print(self) -> str | None:
        """None if the URL does not speak of printing."""
        if "print" not in self.url.lower():
            return None
        path, removed = _PRINT_PART.subn("", path_of(self.url))
        # The query may have lost its first parameter, and with it the question mark.
        return origin_of(self.url) + re.sub(r"^([^?&]*)&", r"\1?", path) if removed else None


def facts_digest(text: PageText) -> bytes:
    return xxh3_128_digest("\n".join(text.facts).encode())


class Selection:
    """Sets `left_out` and `same_as` on the copies. The order of the crawl plays no part."""

    def __init__(
        self,
        pages: list[Candidate],
        redirects: Mapping[bytes, str],
        read: Callable[[Candidate], PageText],
    ) -> None:
        """`redirects` has the target for each redirecting URL's fingerprint."""
        self._redirects = redirects
        self._text = lru_cache(maxsize=4 * _SKETCH)(read)
        self._by_url = {fingerprint(page.url): page for page in pages}
        self._canonicals = {
            page: target for page in pages if (target := self._find(page.canonical))
        }
        self._named = Counter(self._canonicals.values())
        self._pages = sorted(pages, key=self._preference)

    def leave_out_copies(self) -> None:
        self._leave_out_by_canonical()
        self._leave_out_print_views()
        self._leave_out_duplicates()
        self._leave_out_near_duplicates()

    def _preference(self, page: Candidate) -> tuple[int | str, ...]:
        url = page.url
        is_print = page.url_without_print is not None
        # A site shows an untranslated page under every language, so prefer the one that it is in.
        is_elsewhere = f"/{page.lang}/" not in path_of(url)
        return (
            page not in self._named,
            is_print,
            "?" in url,
            is_elsewhere,
            page.depth,
            len(url),
            url,
        )

    def _find(self, url: str | None) -> Candidate | None:
        """The page that a URL leads to, in any spelling and through any redirects."""
        for _ in range(_MOST_HOPS):
            if url is None:
                break
            if page := self._by_url.get(key := fingerprint(url)):
                return page
            url = self._redirects.get(key)
        return None

    def _kept(self) -> Iterable[Candidate]:
        return (page for page in self._pages if not page.left_out)

    def _leave_out_by_canonical(self) -> None:
        hosts = Counter(host_of(page.url) for page in self._pages)
        # Of pages that name one another, the preferred one is judged last, and so stays.
        for page in reversed(self._pages):
            if (named := self._canonicals.get(page)) is None or named.original is page:
                continue
            text, original = self._text(page), self._text(named.original)
            # A canonical that many pages name may come from their template, and proves nothing.
            is_credible = self._named[named] < min(_MANY, hosts[host_of(page.url)] / 2)
            if text.repeats(original) or (is_credible and text.is_version_of(original)):
                page.left_out, page.same_as = Reason.CANONICAL, named

    def _leave_out_print_views(self) -> None:
        for page in self._kept():
            if (plain := page.url_without_print) is None:
                continue
            for other in filter(None, map(self._find, (plain, page.referer))):
                original = other.original
                if original.url_without_print is None and self._text(page).is_version_of(
                    self._text(original)
                ):
                    page.left_out, page.same_as = Reason.PRINT_VIEW, original
                    break

    def _leave_out_duplicates(self) -> None:
        first: dict[bytes, Candidate] = {}
        for page in self._kept():
            if (original := first.setdefault(page.content_digest, page)) is not page:
                page.left_out, page.same_as = Reason.DUPLICATE, original

    def _leave_out_near_duplicates(self) -> None:
        """Only pages with the same facts are read, which on most sites is very few."""
        groups: dict[bytes, list[Candidate]] = {}
        for page in self._kept():
            groups.setdefault(page.facts_digest, []).append(page)
        for group in groups.values():
            if len(group) > 1:
                self._compare(group)

    def _compare(self, group: list[Candidate]) -> None:
        # One page for each shingle keeps the work linear, however many share a template.
        holders: dict[int, Candidate] = {}
        for page in group:
            text = self._text(page)
            sketch = text.shingles[:_SKETCH].tolist()
            for other in dict.fromkeys(filter(None, map(holders.get, sketch))):
                if text.repeats(self._text(other)):
                    page.left_out, page.same_as = Reason.NEAR_DUPLICATE, other
                    break
            else:
                for shingle in sketch:
                    holders.setdefault(shingle, page)
