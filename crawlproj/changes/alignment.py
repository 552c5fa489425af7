"""Finds where two sequences of lines or words differ."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

_MOST_WORK = 2_000_000_000
"""The length of a sequence times its differences. Beyond this they are not aligned."""

type Span = tuple[slice, slice]


def differences(old: Sequence[str], new: Sequence[str]) -> list[Span]:
    """The stretches of `old` and `new` that stand in each other's place. One may be empty."""
    if not (old and new) or len(old) == len(new) == 1:
        return [] if old == new else [(slice(0, len(old)), slice(0, len(new)))]
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    was, now = old[start : len(old) - end], new[start : len(new) - end]
    if not (was or now):
        return []
    longest = max(len(was), len(now))
    most = _MOST_WORK // longest
    if longest == 1 or Levenshtein.distance(was, now, score_cutoff=most) > most:
        return [(slice(start, start + len(was)), slice(start, start + len(now)))]
    spans: list[Span] = []
    for step in Levenshtein.opcodes(was, now, score_hint=min(most, 64)):
        if step.tag != "equal":
            left = slice(start + step.src_start, start + step.src_end)
            spans.append((left, slice(start + step.dest_start, start + step.dest_end)))
    return joined(spans, gap=0)


def joined(spans: list[Span], gap: int) -> list[Span]:
    """Makes one span of those that have at most `gap` equal items between them."""
    result: list[Span] = []
    for old, new in spans:
        if result and old.start - result[-1][0].stop <= gap:
            first_old, first_new = result.pop()
            old, new = slice(first_old.start, old.stop), slice(first_new.start, new.stop)
        result.append((old, new))
    return result
