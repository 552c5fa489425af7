"""Fits the network's weights by gradient descent, in NumPy alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from crawlproj.content.evidence import Words
from crawlproj.content.network import ROUNDS, Context, Network


@dataclass(frozen=True)
class Recipe:
    """The sizes of the network, and how it is trained."""

    state: int = 48
    message: int = 16
    meaning: int = 8
    least_sites: int = 8
    """A word or name is learned only if this many sites use it."""
    epochs: int = 5
    batch: int = 8
    rate: float = 0.004
    decay: float = 0.1
    dropout: float = 0.1
    word_dropout: float = 0.25
    blind: float = 0.15
    """How often a page is shown without its words, or names, as if in an unknown language."""
    f1_weight: float = 1.0
    seed: int = 0


def fit(examples, recipe):
    random = np.random.default_rng(recipe.seed)
    network = Network(_first_weights(examples, recipe, random))
    sample = np.concatenate([example.evidence.measures[::5] for example in examples])
    mean, spread = sample.mean(0), sample.std(0) + 0.15
    pages = [_Page(example, network, mean, spread) for example in examples]
    pages = [page for page in pages for _ in range(page.example.copies)]
    steps = recipe.epochs * len(pages) // recipe.batch
    order = np.concatenate([random.permutation(len(pages)) for _ in range(recipe.epochs)])
    optimizer = _AdamW(network.weights, recipe.decay)
    for step in range(steps):
        gradients = defaultdict(float)
        for index in order[step * recipe.batch :][: recipe.batch]:
            for name, gradient in pages[index].gradients(network, recipe, random):
                gradients[name] += gradient
        optimizer.step(gradients, recipe.rate * min(step / 100, 1) * (1 - step / steps))
    # The measures were standardized for training. The first layer takes that over.
    first = network.weights["input"][-len(mean) :]
    first /= spread[:, None]
    network.weights["input bias"] -= mean @ first
    return network


def _first_weights(examples, recipe, random):
    weights = {}
    for table in examples[0].evidence.words:
        by_site = defaultdict(set)
        for example in examples:
            by_site[example.site].update(example.evidence.words[table].keys.tolist())
        sites = Counter(key for keys in by_site.values() for key in keys)
        keys = sorted(key for key, count in sites.items() if count >= recipe.least_sites)
        weights[f"{table} keys"] = np.array(keys, np.uint64)
        weights[table] = np.zeros((len(keys), recipe.meaning), np.float32)
    first = examples[0].evidence
    heard = Context(first.tree, first.size)(np.zeros((len(first.size), recipe.message))).shape[1]
    shapes = {"input": (3 * recipe.meaning + first.measures.shape[1], recipe.state)}
    for turn in range(ROUNDS):
        shapes[f"message {turn}"] = (recipe.state, recipe.message)
        shapes[f"update {turn}"] = (recipe.state + heard, recipe.state)
    for name, shape in (shapes | {"output": (recipe.state, 1)}).items():
        weights[name] = random.standard_normal(shape, np.float32) * 0.7 / shape[0] ** 0.5
        weights[f"{name} bias"] = np.zeros(shape[1], np.float32)
    return weights


class _Page:
    """An example, with what every pass over it needs."""

    def __init__(self, example, network, mean=0, spread=1):
        self.example, evidence = example, example.evidence
        self.measures = (evidence.measures - mean) / spread
        self.context = context = Context(evidence.tree, evidence.size)
        self.tables = {}
        for table, words in evidence.words.items():
            rows, nodes = network.known(table, words)
            self.tables[table] = Words(network.weights[f"{table} keys"][rows], nodes)
        # Maps the gradients of the means over stretches to those of the running sums.
        scale, stretch = context.scale.ravel(), np.arange(context.scale.size)
        ends = np.concatenate([context.stops.ravel(), context.starts.ravel()])
        self.spread = coo_array(
            (np.concatenate([scale, -scale]), (ends, np.tile(stretch, 2))),
            shape=(len(evidence.size) + 1, len(stretch)),
        ).tocsr()

    def gradients(self, network, recipe, random):
        """One pass forward with parts of the input left out at random, and one pass back."""
        weights, inputs, clean, masks = network.weights, {}, {}, {}

        def hook(layer, values):
            clean[layer] = values
            if layer == "input" or layer.startswith("update"):
                stays = random.random(values.shape[1], np.float32) >= recipe.dropout
                masks[layer] = stays / np.float32(1 - recipe.dropout)
                values = values * masks[layer]
            inputs[layer] = values
            return values

        def back(layer, gradient):
            found.append((layer, inputs[layer].T @ gradient))
            found.append((f"{layer} bias", gradient.sum(0)))
            return gradient @ weights[layer].T * masks.get(layer, 1)

        shown = {table: _thinned(words, recipe, random) for table, words in self.tables.items()}
        found = []
        logits = network.logits(self.measures, shown, self.context, hook)
        gradient = back("output", _loss_gradient(logits, self.example, recipe)[:, None])
        after = clean["output"]
        for turn in reversed(range(ROUNDS)):
            before = clean[f"message {turn}"]
            update = back(f"update {turn}", gradient * (after > before))
            heard = self._context_gradient(update[:, recipe.state :], recipe.message // 2)
            gradient = gradient + update[:, : recipe.state] + back(f"message {turn}", heard)
            after = before
        gradient = back("input", gradient * (after > 0))
        for column, (table, words) in enumerate(shown.items()):
            rows, nodes = network.known(table, words)
            share = 1 / np.sqrt(np.bincount(nodes)[nodes] + 1, dtype=np.float32)
            uses = coo_array((share, (rows, nodes)), shape=(len(weights[table]), len(gradient)))
            part = gradient[:, column * recipe.meaning :][:, : recipe.meaning]
            # The kind of page is the root's, and is shown to every node.
            found.append((table, uses @ (part[::-1].cumsum(0)[::-1] if table == "kinds" else part)))
        return found

    def _context_gradient(self, gradient, half):
        sums = self.spread @ gradient[:, half:].reshape(-1, half)
        means = sums[:0:-1].cumsum(0)[::-1] * self.context.weight
        return np.hstack([self.context.tree.below(gradient[:, :half]), means])


def _thinned(words, recipe, random):
    """Without some words. A word goes from the whole page, as if the site had chosen another."""
    share = 1 if random.random() < recipe.blind else recipe.word_dropout
    scrambled = words.keys * (random.integers(2**63, dtype=np.uint64) * 2 + 1)
    stays = scrambled / 2**64 > share
    return Words(words.keys[stays], words.nodes[stays])


def _loss_gradient(logits, example, recipe):
    """Of cross-entropy, in which long blocks count more, less the page's F1."""
    size, labels = example.evidence.size, example.labels
    kept = 0.5 + 0.5 * np.tanh(logits / 2)
    weight = size**0.7
    entropy = (kept - labels) * weight / (weight @ (labels + 1) / 2)
    both = (kept + labels) @ size + 1
    f1 = 2 * (kept * labels) @ size / both
    return entropy - recipe.f1_weight * size * (2 * labels - f1) / both * kept * (1 - kept)


class _AdamW:
    """Adam with decoupled weight decay (Loshchilov and Hutter)."""

    def __init__(self, weights, decay):
        self.weights, self.decay, self.steps = weights, decay, 0
        self.mean, self.square = defaultdict(float), defaultdict(float)

    def step(self, gradients, rate):
        self.steps += 1
        for name, gradient in gradients.items():
            self.mean[name] = 0.9 * self.mean[name] + 0.1 * gradient
            self.square[name] = 0.995 * self.square[name] + 0.005 * gradient**2
            spread = np.sqrt(self.square[name] / (1 - 0.995**self.steps)) + 1e-4
            self.weights[name] *= 1 - rate * self.decay
            self.weights[name] -= rate * self.mean[name] / spread
