"""Trains the model that finds a page's main text, and writes it into the package.

It needs the public data in ../shared/data, and the Debian manuals that the tests use.
"""

import argparse

import numpy as np

from benchmarks import labelled
from crawlproj.content.extraction import Extractor
from crawlproj.content.network import WEIGHTS
from training import examples
from training.fitting import Recipe, fit

TUNED_ON = (0, 1)
"""The folds whose scores guided the design. Look at the others only to report them."""


def networks(pages, held_out):
    """For each fold, a network that has seen none of its sites. The fold None holds out nothing."""
    real = [*examples.from_labelled(pages), *examples.from_manuals()]
    for fold in held_out:
        seen = [page for page in pages if page.fold != fold]
        unseen = {page.site for page in pages if page.fold == fold}
        allowed = [example for example in real if example.site not in unseen]
        yield fit([*allowed, *examples.from_made_up(seen)], Recipe())


def cross_validate(pages, folds):
    results = []
    for fold, network in zip(folds, networks(pages, folds), strict=True):
        unseen = [page for page in pages if page.fold == fold]
        results += labelled.results_of(Extractor(format="text", network=network), unseen)
    print(labelled.table(results))
    if untouched := [result for result in results if result.page.fold not in TUNED_ON]:
        print(f"\nWithout folds {TUNED_ON}:\n\n{labelled.table(untouched)}")


def save(network):
    halved = {
        name: values.astype(np.float16) if values.dtype.kind == "f" else values
        for name, values in network.weights.items()
    }
    np.savez(WEIGHTS, **halved)
    print(f"Wrote {WEIGHTS}, {WEIGHTS.stat().st_size // 1000} KB")


def main():
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument(
        "--held-out",
        nargs="+",
        type=int,
        choices=range(labelled.FOLDS),
        metavar="FOLD",
        help="write nothing; score each of these fifths of the sites with a model of the others",
    )
    options = parser.parse_args()
    pages = [*labelled.wcxb_pages(), *labelled.news_pages()]
    if options.held_out:
        cross_validate(pages, options.held_out)
    else:
        save(*networks(pages, [None]))


if __name__ == "__main__":
    main()
