"""The small neural network that says how likely each block is to be main text.

A node starts with a state made from its own evidence. In each round it then hears from its
ancestors and from the text in and around it, so that a block is judged along with its context.
`python -m training` makes the weights.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproj.content.evidence import Evidence, Floats, Tree, Words, running_sums

WEIGHTS = Path(__file__).with_name("network.npz")
ROUNDS = 2
# OpenBLAS spreads a larger product over threads, which then spin on every core between pages.
_ROWS_AT_ONCE = 32

type Weights = Mapping[str, NDArray[Any]]
type Hook = Callable[[str, Floats], Floats]


class Context:
    """Carries a message from each node to the nodes that it is context for."""

    def __init__(self, tree: Tree, size: Floats) -> None:
        self.tree = tree
        index, end, parent = tree.index, tree.end, tree.parent
        stretches = [
            (index, end),
            (parent, end[parent]),
            (index - 2, index),
            (end, end + 2),
            (index - 12, index),
            (end, end + 12),
            (index * 0, index),
            (end, end * 0 + len(end)),
        ]
        self.starts, self.stops = np.array(stretches).clip(0, len(end)).transpose(1, 2, 0).copy()
        self.weight = np.sqrt(size + 4)[:, None]
        sums = running_sums(self.weight)
        self.scale = 1 / (sums.take(self.stops, 0) - sums.take(self.starts, 0) + 1)

    def __call__(self, messages: Floats) -> Floats:
        """Half of a message is summed down the tree. Half is averaged over stretches of text."""
        half = messages.shape[1] // 2
        sums = running_sums(messages[:, half:] * self.weight)
        means = sums.take(self.stops, 0)
        means -= sums.take(self.starts, 0)
        means *= self.scale
        return np.hstack([self.tree.above(messages[:, :half]), means.reshape(len(means), -1)])


class Network:
    """Trained weights, ready to score pages. It holds no state between them."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def probabilities(self, page: Evidence) -> Floats:
        logits = self.logits(page.measures, page.words, Context(page.tree, page.size))
        return 0.5 + 0.5 * np.tanh(logits / 2)

    def logits(
        self,
        measures: Floats,
        words: Mapping[str, Words],
        context: Context,
        hook: Hook = lambda layer, inputs: inputs,
    ) -> Floats:
        """Training passes a `hook`, which sees the inputs of each layer and may change them."""

        def layer(name: str, inputs: Floats) -> Floats:
            return _product(hook(name, inputs), self.weights[name]) + self.weights[f"{name} bias"]

        length = len(measures)
        meanings = [
            self._meaning("names", words["names"], length),
            self._meaning("words", words["words"], length),
            self._meaning("kinds", words["kinds"], 1).repeat(length, 0),
        ]
        state = np.maximum(layer("input", np.hstack([*meanings, measures])), 0)
        for turn in range(ROUNDS):
            heard = context(layer(f"message {turn}", state))
            state = state + np.maximum(layer(f"update {turn}", np.hstack([state, heard])), 0)
        return layer("output", state)[:, 0]

    def known(self, table: str, words: Words) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows of those words that are in the table's vocabulary, and their nodes."""
        vocabulary = self.weights[f"{table} keys"]
        rows = vocabulary[:-1].searchsorted(words.keys)
        found = vocabulary[rows] == words.keys
        return rows[found], words.nodes[found]

    def _meaning(self, table: str, words: Words, length: int) -> Floats:
        rows, nodes = self.known(table, words)
        count = np.bincount(nodes, minlength=length)
        sums = running_sums(self.weights[table].take(rows, 0)).take(running_sums(count), 0)
        return (sums[1:] - sums[:-1]) / np.sqrt(count + 1, dtype=np.float32)[:, None]  # type: ignore[no-any-return]


def _product(rows: Floats, matrix: Floats) -> Floats:
    whole = len(rows) - len(rows) % _ROWS_AT_ONCE
    stacked = rows[:whole].reshape(-1, _ROWS_AT_ONCE, len(matrix)) @ matrix
    return np.concatenate([stacked.reshape(whole, matrix.shape[1]), rows[whole:] @ matrix])


def load(path: Path) -> Network:
    with np.load(path) as stored:
        return Network(
            {
                name: values.astype(np.float32) if values.dtype == np.float16 else values
                for name, values in stored.items()
            }
        )


@cache
def shipped() -> Network:
    return load(WEIGHTS)
