"""Compares two copies of a page. A record's `change`, `diff` and `watch` all rest on this."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache

from crawlproj.changes.alignment import differences, joined
from crawlproj.changes.extraction import Evidence
from crawlproj.changes.noise import stable_address, with_stable_addresses, without_clock
from crawlproj.changes.words import tokens
from crawlproj.errors import Error
from crawlproj.store.reader import StoredVisit

TEXT = "text"
_DECLARED = ("content_type", "title", "description", "lang", "canonical")
_GUESSED = ("author", "published")
"""Another version of the extractor may find other values for these."""
_CONTEXT = 8
"""Words that are shown on each side of an edit."""
_SHORT = 30
_LONGEST_REMEMBERED = 4000
_PASSING = (408, 429)


class Change(StrEnum):
    """The values of a record's `change`."""

    NEW = "new"
    CHANGED = "changed"
    SAME = "same"
    GONE = "gone"


@dataclass(slots=True)
class Edit:
    """One difference between two copies of a page, with the words around it."""

    part: str
    """`text`, `body`, or a key of the record."""
    old: str
    new: str
    before: str = ""
    after: str = ""


def is_answer(status: int | None, error: str | None) -> bool:
    """False for a failure that may pass, which says nothing of what the page holds."""
    is_whole = error in (None, Error.TOO_MANY_REDIRECTS, Error.CALLBACK)
    return is_whole and status is not None and status < 500 and status not in _PASSING


class Comparer:
    """Compares the pages of two crawls, given the arguments that shaped each one's records."""

    def __init__(
        self, old: Mapping[str, str], new: Mapping[str, str], ignore: str | None = None
    ) -> None:
        self._ignore = re.compile(ignore, re.MULTILINE) if ignore else None
        self._unlike = {
            name.partition(".")[2].removesuffix("[]") for name, _ in old.items() ^ new.items()
        }
        """Fields whose selectors differ."""
        self._both_html_or_not = (old.get("extract") == "html") == (new.get("extract") == "html")
        self._fields_only = old.get("extract") == new.get("extract") == "none"

    def compare(
        self, old: StoredVisit | None, new: StoredVisit
    ) -> tuple[Change | None, list[Edit]]:
        """`old` is the page's last answer. There is no verdict on a failure or a broken link."""
        status, was = new.record["status"], old.record["status"] if old else 404
        if not is_answer(status, new.record["error"]) or min(status, was) >= 400:
            return None, []
        if old is None or was >= 400:
            return Change.NEW, []
        edits = list(self._edits(old, new))
        if status in (404, 410) and was < 300:
            return Change.GONE, edits
        return Change.CHANGED if edits else Change.SAME, edits

    def _edits(self, old: StoredVisit, new: StoredVisit) -> Iterator[Edit]:
        was, now = old.record, new.record
        if was["status"] != now["status"]:
            yield Edit("status", str(was["status"]), str(now["status"]))
        if not _are_usual_targets(old, new):
            yield from self._address_edit("location", was["location"], now["location"])
        if max(was["status"], now["status"]) >= 300:
            return
        if "noindex" in was and bool(was["noindex"]) != bool(now["noindex"]):
            yield Edit("noindex", *("yes" if r["noindex"] else "no" for r in (was, now)))
        if "body" in old.notes and old.notes["body"] == new.notes.get("body"):
            return
        same_extractor = old.notes.get("extractor") == new.notes.get("extractor")
        fields = [name for name in new.notes.get("fields", ()) if name in was]
        for key in dict.fromkeys((*_DECLARED, *(_GUESSED if same_extractor else ()), *fields)):
            if key in self._unlike or key not in was or was[key] == now.get(key):
                continue
            if key == "canonical":
                yield from self._address_edit(key, was[key], now[key])
            else:
                yield from self._text_edits(key, old, new, _spelled(was[key]), _spelled(now[key]))
        if "table" in old.notes and "table" in new.notes:
            tables = (_spelled([*map(_spelled_row, copy.notes["table"])]) for copy in (old, new))
            yield from self._text_edits("rows", old, new, *tables)
        elif old.notes.get("rows") != new.notes.get("rows"):
            yield Edit("rows", *(f"checksum {c.notes.get('rows', '')[:8]}" for c in (old, new)))
        has_fields = fields or "rows" in new.notes
        if "listed" in old.notes and "listed" in new.notes and "links" in was:
            lists = (_spelled(sorted(record["links"])) for record in (was, now))
            yield from self._text_edits("links", old, new, *lists)
        elif self._both_html_or_not and None not in (was.get("content"), now["content"]):
            yield from self._text_edits(TEXT, old, new, was["content"], now["content"])
        elif not (has_fields and self._fields_only) and was["content_hash"] != now["content_hash"]:
            yield Edit("body", _describe_body(old), _describe_body(new))

    def _address_edit(self, part: str, old: str | None, new: str | None) -> Iterator[Edit]:
        if old != new:
            was, now = (stable_address(self._heeded(address or "")) for address in (old, new))
            if was != now:
                yield Edit(part, old or "", new or "")

    def _heeded(self, text: str) -> str:
        return self._ignore.sub("", text) if self._ignore else text

    def _text_edits(
        self, part: str, old: StoredVisit, new: StoredVisit, was: str, now: str
    ) -> Iterator[Edit]:
        """Finds the lines that differ, drops those that are noise, and then finds the words."""
        if was == now:
            return
        old_lines, new_lines = _lines(self._heeded(was)), _lines(self._heeded(now))
        evidence = Evidence(old, new) if part == TEXT else None
        for left, right in differences(old_lines, new_lines):
            lines = _without_clocks(old_lines[left], new_lines[right], old, new)
            was, now = map("\n".join, evidence.sites_lines(*lines) if evidence else lines)
            gap = 0 if evidence and evidence.is_upgrade else 1
            find = _remembered_edits if len(was) + len(now) < _LONGEST_REMEMBERED else _word_edits
            for edit in find(part, was, now, gap):
                if evidence is None or evidence.is_sites_edit(edit.old, edit.new):
                    is_line = edit.old == was and edit.new == now and len(was + now) < _SHORT
                    yield _between_lines(edit, new_lines, right) if is_line else edit


def _are_usual_targets(old: StoredVisit, new: StoredVisit) -> bool:
    """For a redirect that picks a target for each request, as "a random page" does."""
    usual: str = new.notes.get("varies", "")
    return bool(usual) and all((c.record["location"] or "").startswith(usual) for c in (old, new))


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return "" if value is None else str(value)


def _spelled_row(row: list[object]) -> str:
    return " | ".join(_spelled(value).replace("\n", ", ") for value in row)


def _describe_body(copy: StoredVisit) -> str:
    checksum = copy.notes.get("body") or copy.record["content_hash"] or "unknown"
    return f"{copy.record.get('size') or 0:,} bytes, checksum {checksum[:8]}"


def _lines(text: str) -> list[str]:
    return list(filter(str.strip, text.split("\n")))


def _without_clocks(
    was: list[str], now: list[str], old: StoredVisit, new: StoredVisit
) -> tuple[list[str], list[str]]:
    """Drops each line that tells the time of its request, if the other copy has it too."""
    before = [without_clock(line, old.record["fetched_at"]) for line in was]
    if before == was:
        return was, now
    after = [without_clock(line, new.record["fetched_at"]) for line in now]
    clocks = set(before).difference(was).intersection(after)
    return (
        [line for line, masked in zip(was, before, strict=True) if masked not in clocks],
        [line for line, masked in zip(now, after, strict=True) if masked not in clocks],
    )


def _between_lines(edit: Edit, lines: list[str], place: slice) -> Edit:
    """A figure on a line of its own says nothing without its neighbours."""
    before = "".join(lines[max(place.start - 1, 0) : place.start]).rsplit(maxsplit=_CONTEXT)[
        -_CONTEXT:
    ]
    after = "".join(lines[place.stop : place.stop + 1]).split(maxsplit=_CONTEXT)[:_CONTEXT]
    return replace(edit, before=" ".join(before), after=" ".join(after))


def _keys(text: str, pieces: list[str]) -> list[str]:
    bare = map(str.lstrip, pieces)
    return list(map(with_stable_addresses, bare) if "/" in text or "?" in text else bare)


def _word_edits(part: str, old: str, new: str, gap: int) -> Iterator[Edit]:
    was, now = tokens(old), tokens(new)
    spans = joined(differences(_keys(old, was), _keys(new, now)), gap)
    for number, (left, right) in enumerate(spans):
        # The context stops at the neighbouring edits, so that it is true of both copies.
        first = spans[number - 1][1].stop if number else 0
        last = spans[number + 1][1].start if number + 1 < len(spans) else len(now)
        yield Edit(
            part,
            old="".join(was[left]).strip(),
            new="".join(now[right]).strip(),
            before="".join(now[max(first, right.start - _CONTEXT) : right.start]).strip(),
            after="".join(now[right.stop : min(last, right.stop + _CONTEXT)]).strip(),
        )


@lru_cache(maxsize=256)
def _remembered_edits(part: str, old: str, new: str, gap: int) -> Sequence[Edit]:
    """An edit of a template comes up on every page."""
    return tuple(_word_edits(part, old, new, gap))
