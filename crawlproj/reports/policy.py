"""What a report leaves out, and what makes it fail: --ignore, --baseline and --fail-on."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from crawlproj.config.arguments import suggestion
from crawlproj.errors import InputError
from crawlproj.reports.audit import Audit
from crawlproj.reports.baseline import Baseline
from crawlproj.reports.checks import CHECKS
from crawlproj.reports.findings import SEVERITIES, Finding

_FAILING = ("broken_links", "broken_fragments")


class Policy:
    """The user's choice of the findings that count. A bad value raises InputError."""

    def __init__(self, fail_on: list[str], ignore: list[str], baseline: str | None) -> None:
        self.failing = {name for word in _words(fail_on or _FAILING) for name in _checks(word)}
        self.baseline = None if baseline is None else Baseline(baseline)
        self.ignored_checks: set[str] = set()
        self._patterns: list[re.Pattern[str]] = []
        for value in ignore:
            if all(word in CHECKS for word in _words([value])):
                self.ignored_checks.update(_words([value]))
            else:
                self._patterns.append(_pattern(value))

    def apply(self, audit: Audit) -> None:
        """Take what is ignored out of the audit, and mark what the baseline has."""
        kept, before = [], sum(finding.size for finding in audit.findings)
        pages = {node for node, page in enumerate(audit.pages) if self._matches(page.url)}
        for finding in audit.findings:
            if finding.check.name in self.ignored_checks or self._matches(finding.target):
                continue
            if self._patterns:
                finding.faults = [
                    fault
                    for fault in finding.faults
                    if fault.page not in pages and not self._matches(fault.through)
                ]
            if finding.faults:
                kept.append(finding)
        audit.findings, audit.ignored = kept, before - sum(finding.size for finding in kept)
        if self.baseline:
            self.baseline.mark(audit)

    def fails(self, finding: Finding) -> bool:
        return finding.check.name in self.failing and finding.is_new

    def _matches(self, url: str) -> bool:
        return bool(url) and any(pattern.search(url) for pattern in self._patterns)


def _words(values: Iterable[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",")]


def _checks(word: str) -> list[str]:
    """A severity stands for its own checks and the graver ones."""
    if word in SEVERITIES:
        severities = SEVERITIES[: SEVERITIES.index(word) + 1]
        return [name for name, check in CHECKS.items() if check.severity in severities]
    if word in CHECKS or word == "none":
        return [word] if word in CHECKS else []
    raise InputError(
        f"--fail-on: {word!r} is not a check, {', '.join(SEVERITIES)} or none."
        + suggestion(word, [*CHECKS, *SEVERITIES, "none"])
    )


def _pattern(value: str) -> re.Pattern[str]:
    if not value.strip():
        raise InputError("--ignore: it has no value.")
    for word in _words([value]):
        if word not in CHECKS and (near := get_close_matches(word, CHECKS, 1, 0.85)):
            raise InputError(f"--ignore: there is no check {word}. Did you mean {near[0]}?")
    try:
        # A URL that is pasted in matches itself, whatever its ? and + mean to a pattern.
        return re.compile(f"{value}|{re.escape(value)}")
    except (re.error, OverflowError) as error:
        reason = getattr(error, "msg", error)
        raise InputError(
            f"--ignore: {value!r} is neither a check nor a regular expression ({reason})."
        ) from None
