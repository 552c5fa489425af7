"""Turns a page's labelled main text into a label for each of its blocks."""

import re
from collections import Counter

import numpy as np

_RUN = 4


def tokens(text):
    return re.findall(r"\w+", text.lower())


def _runs(words):
    return list(zip(*(words[start:] for start in range(_RUN)), strict=False))


def block_labels(texts, main_text):
    """The share of each text that is in `main_text`.

    A word is there if it is part of a run of four that is, and a short block also if it is a whole
    line. Where the page has more copies than the main text, the copies share the credit.
    """
    blocks = [tuple(tokens(text)) for text in texts]
    words = [word for block in blocks for word in block]
    runs = _runs(words)
    wanted, present = Counter(_runs(tokens(main_text))), Counter(runs)
    credit = np.zeros(len(words) + 2 * _RUN)
    credit[_RUN : _RUN + len(runs)] = [min(wanted[run] / present[run], 1) for run in runs]
    covered = np.max([credit[_RUN - back :][: len(words)] for back in range(_RUN)], axis=0)
    lengths = np.array([len(block) for block in blocks])
    owners = np.repeat(np.arange(len(blocks)), lengths)
    labels = np.bincount(owners, covered, len(blocks)) / np.maximum(lengths, 1)

    lines = Counter(tuple(tokens(line)) for line in main_text.splitlines())
    copies, found = Counter(blocks), Counter()
    for block, label in zip(blocks, labels, strict=True):
        found[block] += label
    for index, block in enumerate(blocks):
        if block and lines[block] > found[block]:
            labels[index] += (lines[block] - found[block]) / copies[block]
    return labels.clip(0, 1).astype(np.float32)
