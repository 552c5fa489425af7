"""Keeps an Atom feed with an entry for each run that found a change."""

import re
import time
from uuid import NAMESPACE_URL, uuid5
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from crawlproj.changes.differences import Differences
from crawlproj.config.arguments import user_path
from crawlproj.errors import InputError
from crawlproj.items import timestamp
from crawlproj.reports.destination import replacing
from crawlproj.reports.diff_html import fragment

_ATOM = "http://www.w3.org/2005/Atom"
_OPENING = b'<?xml version="1.0" encoding="utf-8"?><!-- crawlproj watch -->\n'
_MOST_ENTRIES = 100
_MOST_PAGES = 100
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class Feed:
    """Reads the file at once, so that one that is not a watch's is refused before the crawl."""

    def __init__(self, name: str, site: str) -> None:
        self._name, self._site = name, site
        self._entries()

    def _entries(self) -> list[Element]:
        path = user_path(self._name)
        try:
            data = path.read_bytes() if path.exists() else b""
            if data and not data.startswith(_OPENING):
                raise InputError(f"--feed: {self._name} exists, and is not a watch's feed.")
            return ElementTree.fromstring(data).findall(f"{{{_ATOM}}}entry") if data else []
        except (OSError, ElementTree.ParseError) as error:
            raise InputError(f"--feed: cannot read {self._name}: {error}") from None

    def update(self, watch_id: str, runs: dict[str, Differences]) -> None:
        """A run that is given again, after its command has failed, keeps its one entry."""
        entries, now = self._entries(), timestamp(int(time.time()))
        known = {entry.findtext(f"{{{_ATOM}}}id") for entry in entries}
        for run, found in runs.items():
            if (name := _urn(f"{watch_id}/{run}")) not in known:
                entry = self._described("entry", name, f"{self._site}: {found.summary()}", now)
                _add(entry, "content", fragment(found, _MOST_PAGES), type="html")
                entries.insert(0, entry)
        if len(entries) == len(known) and user_path(self._name).exists():
            return
        feed = self._described("feed", _urn(watch_id), f"Changes to {self._site}", now)
        _add(_add(feed, "author"), "name", "crawlproj")
        feed.extend(entries[:_MOST_ENTRIES])
        ElementTree.register_namespace("", _ATOM)
        with replacing(self._name, _OPENING, force=False) as file:
            file.write(_OPENING + ElementTree.tostring(feed, encoding="unicode").encode())

    def _described(self, tag: str, name: str, title: str, updated: str) -> Element:
        element = Element(f"{{{_ATOM}}}{tag}")
        for child, text in (("id", name), ("title", title), ("updated", updated)):
            _add(element, child, text)
        if self._site.startswith(("http://", "https://")):
            _add(element, "link", href=self._site)
        return element


def _urn(name: str) -> str:
    return uuid5(NAMESPACE_URL, name).urn


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    child = SubElement(parent, f"{{{_ATOM}}}{tag}", attributes)
    child.text = _NOT_IN_XML.sub("\ufffd", text)
    return child
