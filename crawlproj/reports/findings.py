"""The terms of an audit: a check, the faults that it sees, and findings, which group them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from crawlproj.reports.site import Site

SEVERITIES = ERROR, WARNING, NOTICE = ("error", "warning", "notice")
TEMPLATE_PAGES = 3
"""A fault that this many pages share is taken to come from a template."""


class Fault(NamedTuple):
    """One thing that is wrong in one place."""

    page: int
    detail: str = ""
    target: str = ""
    """The address that is at fault, where that is not the page's own."""
    line: int = 0
    text: str = ""
    """A link's anchor text."""
    through: str = ""
    """The URL that is linked to, where it redirects to the target."""


@dataclass(frozen=True, slots=True, eq=False)
class Check:
    """A kind of fault: how to find it, why it matters and how to mend it."""

    name: str
    severity: str
    title: str
    reason: str
    fix: str
    run: Callable[[Site], Iterable[Fault]]


@dataclass(slots=True, eq=False)
class Finding:
    """The faults that one change would mend: those of one check with the same target and detail."""

    check: Check
    target: str
    detail: str
    faults: list[Fault]
    known: frozenset[int] = frozenset()
    """The pages on which a baseline has it already."""

    @property
    def pages(self) -> list[int]:
        return list(dict.fromkeys(fault.page for fault in self.faults))

    @property
    def is_new(self) -> bool:
        return any(fault.page not in self.known for fault in self.faults)

    @property
    def size(self) -> int:
        """How much there is to mend: a target counts once, and otherwise each page counts."""
        return 1 if self.target else len(self.pages)

    @property
    def news(self) -> int:
        """The part of its size that the baseline does not have."""
        return int(self.is_new) if self.target else self.size - len(self.known)


def grouped(check: Check, faults: Iterable[Fault]) -> list[Finding]:
    """The most widespread come first."""
    groups: dict[tuple[str, str], list[Fault]] = {}
    for fault in faults:
        groups.setdefault((fault.target, fault.detail), []).append(fault)
    findings = [Finding(check, *key, group) for key, group in groups.items()]
    return sorted(findings, key=lambda found: (-len(found.pages), found.target, found.detail))
