"""An earlier report's findings, which a later one no longer fails on."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from crawlproj.config.arguments import user_path
from crawlproj.errors import InputError
from crawlproj.reports.audit import Audit, root_of
from crawlproj.reports.findings import TEMPLATE_PAGES
from crawlproj.urls import clean_path, host_of, name_of, resolve


class Baseline:
    """The faults in a report's JSON, under names that do not depend on where the site is served."""

    def __init__(self, name: str) -> None:
        self._pages: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """For a check and a target, the pages that have the fault."""
        try:
            report = json.loads(user_path(name).read_bytes())
            names = _Names(report.get("root") or root_of(report["seed"]))
            for check, target, pages in _faults(report):
                self._pages[check, names[target]].update(names[page] for page in pages)
        except OSError as error:
            raise InputError(f"--baseline: cannot read {name}: {error.strerror}") from None
        except json.JSONDecodeError as error:
            raise InputError(f"--baseline: {name} is not the output of --json ({error}).") from None
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            raise InputError(f"--baseline: {name} is not the output of --json.") from None

    def mark(self, audit: Audit) -> None:
        """Tell each finding on which pages it is known."""
        names = _Names(audit.root)
        for finding in audit.findings:
            before = self._pages.get((finding.check.name, names[finding.target]), set())
            # A new page gets the template's old faults through no fault of its own.
            is_template = finding.target and len(before) >= TEMPLATE_PAGES
            finding.known = frozenset(
                page
                for page in finding.pages
                if is_template or names[audit.pages[page].url] in before
            )


def _faults(report: dict[str, Any]) -> Iterator[tuple[str, str, list[str]]]:
    for link in report["broken_links"]:
        yield "broken_links", link["url"], link["linked_from"] or [link["url"]]
    for link in report.get("unverified", ()):
        yield "unverified", link["url"], link["linked_from"]
    for link in report.get("broken_fragments", ()):
        yield "broken_fragments", f"{link['url']}#{link['fragment']}", link["linked_from"]
    for finding in report.get("findings", ()):
        yield finding["check"], finding["target"] or "", finding["pages"]


class _Names(dict[str, str]):
    """Each URL as a path from the site's root, or for another site without its scheme and port."""

    def __init__(self, root: str | None) -> None:
        self._host = root and _site(root)
        self._folder = clean_path(root) if root else "/"

    def __missing__(self, address: str) -> str:
        written, mark, fragment = address.partition("#")
        if (url := resolve(written)) is None:
            return address
        path = clean_path(url)
        if _site(url) != self._host:
            name = name_of(_site(url)) + path
        elif path.startswith(self._folder):
            name = "/" + path.removeprefix(self._folder)
        else:
            name = "/.." + path
        name = self[address] = re.sub(r"(?<=.)/$", "", name) + mark + fragment
        return name


def _site(url: str) -> str:
    return host_of(url).removeprefix("www.")
