"""The parts of `python -m training` that could be wrong without anyone seeing it."""

import numpy as np
import pytest

from benchmarks.labelled import Page
from crawlproj.content.network import Context
from training import examples, fitting
from training.labels import block_labels

TEXT = "\n".join(
    f"The {n}th ferry left the quay at dawn with all of its lamps still lit." for n in range(9)
)


def test_labels():
    texts = ["Home", "Ferries", "The ferry left the quay at dawn", "Share", "Share"]
    labels = block_labels(texts, "Ferries\n\nThe ferry left the quay at dawn.\n\nThen\nShare")
    assert labels.tolist() == [0, 1, 1, 0.5, 0.5]


def test_gradients_agree_with_the_slope_of_the_loss(monkeypatch):
    monkeypatch.setattr(examples, "MADE_UP_PAGES", 6)
    made_up = list(examples.from_made_up([Page("https://example.org/", "article", "", TEXT)]))
    recipe = fitting.Recipe(least_sites=1, dropout=0, word_dropout=0, blind=0, epochs=4)
    network, random = fitting.fit(made_up, recipe), np.random.default_rng(0)
    weights = network.weights
    weights |= {name: weights[name].astype(float) for name in weights if "keys" not in name}
    example = max(made_up, key=lambda example: len(example.labels))
    page, labels = example.evidence, example.labels

    def loss():
        logits = network.logits(page.measures, page.words, Context(page.tree, page.size))
        kept, weight = 1 / (1 + np.exp(-logits)), page.size**0.7
        entropy = (np.logaddexp(0, logits) - labels * logits) @ weight / (weight @ (labels + 1) / 2)
        f1 = 2 * (kept * labels) @ page.size / ((kept + labels) @ page.size + 1)
        return entropy - recipe.f1_weight * f1

    gradients = dict(fitting._Page(example, network).gradients(network, recipe, random))
    assert gradients.keys() == {name for name in weights if "keys" not in name}
    for name, gradient in gradients.items():
        step, before = random.standard_normal(gradient.shape) * 1e-8, loss()
        weights[name] += step
        assert loss() - before == pytest.approx((gradient * step).sum(), rel=0.01), name
