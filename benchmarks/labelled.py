"""The public pages whose main text is labelled, and the scores that their authors define."""

import gzip
import json
import re
import zlib
from collections import Counter
from compression import zstd
from statistics import mean
from typing import NamedTuple
from urllib.parse import urlsplit

from crawlproj.content.document import Document
from crawlproj.frontier.domains import registered_domain
from tests.needs import public_data

NEWS = "news"
"""The type given to the pages of the article benchmark. The other types are WCXB's."""
FOLDS = 5


class Page(NamedTuple):
    """A page with its labelled main text."""

    url: str
    type: str
    html: str
    text: str

    @property
    def site(self):
        return registered_domain(urlsplit(self.url).hostname or "")

    @property
    def fold(self):
        """The same for all pages of a site, in both sets."""
        return zlib.crc32(self.site.encode()) % FOLDS


class Result(NamedTuple):
    """How well one page was extracted."""

    page: Page
    precision: float
    recall: float


def wcxb_pages():
    """Less the 21 whose label is empty, on which every extractor scores 0."""
    for path in sorted(public_data("pagetypes").glob("*.jsonl.zst")):
        with zstd.open(path, "rt", encoding="utf-8") as lines:
            for row in map(json.loads, lines):
                if row["main_content"]:
                    yield Page(row["url"], row["type"], row["html"], row["main_content"])


def news_pages():
    folder = public_data("articles")
    for name, label in json.loads((folder / "ground-truth.json").read_bytes()).items():
        html = gzip.decompress((folder / "html" / f"{name}.html.gz").read_bytes()).decode()
        yield Page(label["url"], NEWS, html, label["articleBody"])


def _units(text, page):
    if page.type != NEWS:
        return Counter(re.findall(r"\w+", text.lower()))
    words = re.findall(r"\w+", text)
    return Counter(zip(words, words[1:], words[2:], words[3:], strict=False))


def judge(page, text):
    wanted, got = _units(page.text, page), _units(text, page)
    shared = (wanted & got).total()
    return Result(page, shared / (got.total() or 1), shared / (wanted.total() or 1))


def results_of(extractor, pages):
    return [judge(page, extractor.extract(Document(page.html, page.url))) for page in pages]


def _harmonic(precision, recall):
    return 2 * precision * recall / (precision + recall or 1)


def f1(results):
    """WCXB averages the pages' F1. The article benchmark averages precision and recall first."""
    if results[0].page.type == NEWS:
        return _harmonic(mean(r.precision for r in results), mean(r.recall for r in results))
    return mean(_harmonic(result.precision, result.recall) for result in results)


def table(results):
    groups = {"WCXB": [result for result in results if result.page.type != NEWS]}
    for result in results:
        groups.setdefault(result.page.type, []).append(result)
    lines = ["| Pages | Count | F1 | Precision | Recall | Lose over half |", "|---" * 6 + "|"]
    for name, group in groups.items():
        precision, recall = mean(r.precision for r in group), mean(r.recall for r in group)
        lines.append(
            f"| {name} | {len(group)} | {f1(group):.3f} | {precision:.3f} | {recall:.3f} "
            f"| {mean(result.recall < 0.5 for result in group):.1%} |"
        )
    return "\n".join(lines)
