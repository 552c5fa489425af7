"""The pages that the model learns from, each as evidence with a label for every node."""

import random
import re
from dataclasses import dataclass

import numpy as np

from benchmarks import extraction as benchmark
from benchmarks.labelled import NEWS
from crawlproj.content import visibility
from crawlproj.content.blocks import Outline
from crawlproj.content.document import Document
from crawlproj.content.evidence import Evidence
from crawlproj.content.extraction import make_readable
from crawlproj.content.head import read_head
from crawlproj.content.inventory import Inventory
from tests.needs import debian_docs
from training import made_up
from training.labels import block_labels

PAGES_OF_EACH_MANUAL = 60
MADE_UP_PAGES = 600


@dataclass
class Example:
    """A page's evidence, and for each node the share of its own text that is main text."""

    site: str
    evidence: Evidence
    labels: np.ndarray
    copies: int = 1
    """How often it is shown in each epoch."""

    def __post_init__(self):
        # They would keep the page's whole tree in memory.
        del self.evidence.blocks, self.evidence.innermost


def _evidence(page):
    """As the extractor gathers it. None if the page has no text."""
    head, body = read_head(page.tree), page.tree.select_one("body")
    if body is None or not make_readable(body, inventory := Inventory(body)):
        return None
    visibility.remove_unseen(body, inventory)
    blocks = Outline(body).blocks
    return Evidence(blocks, head) if blocks else None


def from_labelled(pages):
    for page in pages:
        if evidence := _evidence(Document(page.html, "")):
            # Over half of the pages are articles, which are also the easiest. News is scarce.
            copies = {"article": 1, NEWS: 3}.get(page.type, 2)
            yield Example(page.site, evidence, block_labels(evidence.texts, page.text), copies)


def _from_paths(site, pages, main_path, furniture_path):
    for html in pages:
        page = Document(html, "")
        main, furniture = set(page.tree.xpath(main_path)), set(page.tree.xpath(furniture_path))
        if main and (evidence := _evidence(page)):
            lines = [{block.element, *block.element.ancestors} for block in evidence.innermost]
            labels = [bool(line & main) and not line & furniture for line in lines]
            yield Example(site, evidence, np.array(labels, np.float32))


def from_manuals():
    for package, paths in benchmark.LABELS.items():
        if package != benchmark.HELD_OUT:
            pages = benchmark.sample_pages(debian_docs(package), PAGES_OF_EACH_MANUAL, seed=99)
            yield from _from_paths(package, pages, *paths)


def from_made_up(pages):
    """They take their sentences from `pages`."""
    sentences = [
        sentence
        for page in pages
        for sentence in re.findall(r"(?m)^[A-Z][^.\n]{50,200}\.", page.text)[:5]
        if sentence.count(" ") > 6
    ]
    maker = made_up.PageMaker(sentences, random.Random(0))
    sources = (maker.page() for _ in range(MADE_UP_PAGES))
    return _from_paths("made up", sources, made_up.MAIN, made_up.NOT_MAIN)
