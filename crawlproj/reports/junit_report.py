"""The findings as JUnit XML, which CI services show as test results."""

import re
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crawlproj.console import printable
from crawlproj.reports.audit import Audit
from crawlproj.reports.checks import checks_for
from crawlproj.reports.findings import Finding
from crawlproj.reports.policy import Policy
from crawlproj.reports.terminal import place

OPENING = b'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="crawlproj"'
_MOST_PLACES = 100
_NOT_XML = re.compile("[\ufffe\uffff]")


def write_junit(audit: Audit, policy: Policy, file: IO[bytes]) -> None:
    """A suite for each check. A finding is a failed test, or a skipped one if it fails nothing."""
    root = Element("testsuites", name="crawlproj")
    for check in checks_for(audit.site):
        if check.name in policy.ignored_checks:
            continue
        suite = SubElement(root, "testsuite", name=check.name)
        for finding in audit.found_by(check.name):
            subject = finding.target or finding.detail or check.title
            case = SubElement(suite, "testcase", classname=check.name, name=_text(subject))
            message = f"{finding.detail or check.title}. {check.reason} {check.fix}"
            result = SubElement(case, "failure" if policy.fails(finding) else "skipped")
            result.set("message", _text(message))
            result.text = "\n".join(map(_text, _places(audit, finding)))
        if not len(suite):
            SubElement(suite, "testcase", classname=check.name, name=check.title)
    for element in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            # The schema has no count of the skipped for the whole run.
            if element is not root or total != "skipped":
                element.set(total, str(sum(1 for _ in element.iter(tag))))
        element.set("errors", "0")
    indent(root)
    file.writelines([OPENING.splitlines(keepends=True)[0], tostring(root, "utf-8"), b"\n"])


def _places(audit: Audit, finding: Finding) -> Iterator[str]:
    faults = sorted(finding.faults, key=lambda fault: fault.page in finding.known)
    yield from (place(audit, [fault]) for fault in faults[:_MOST_PLACES])
    if len(faults) > _MOST_PLACES:
        yield f"and {len(faults) - _MOST_PLACES:,} more"


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(text))
