"""A worker's part in ending traps: it says which links are suspects, and reads tests."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from crawlproj.content.novelty import Lines, Novelty, Part, url_tokens
from crawlproj.frontier.sampling import Sampling
from crawlproj.frontier.seen import SeenCache
from crawlproj.frontier.traps import A_LITTLE, PLENTY, SESSIONS, made_up, pattern_of
from crawlproj.model import Evidence, Link, Outcome, Ticket, TrapTest, link_for_test
from crawlproj.urls import path_of

_FREE_LINKS = 30
"""So many of a host's suspects do not wait, so that a few dull pages change no order."""
_LINKS_PER_REPEAT, _THIN_PAGES_PER_REPEAT = 2000, 5
_MOST_LINKS, _MOST_REMEMBERED = 200, 50_000
_PAGING = re.compile(r"(?<=[?&])(?:p|pg|page\w*|start|offset)=\d+")
_LONG_TOKEN = re.compile(r"(?<=[=/(])(?:(?=[a-zA-Z-]*\d)[\w-]{5,}|[a-zA-Z]{16,})(?![^/&;)?])")

type Html = Callable[[], str] | None


class Suspects:
    """Judges the pages that bring new links, or a sample of them where pages have been real."""

    def __init__(self, seen: SeenCache) -> None:
        self._seen, self._novelty, self._sampling = seen, Novelty(), Sampling()
        # For each host: its suspects, its new URLs, and its thin pages since those reached a limit.
        self._suspects, self._growth, self._thin = Counter[str](), Counter[str](), Counter[str]()
        self._sessions: dict[int, str] = {}
        """For a link without its session id, the id that it first came with."""

    def judge(self, outcome: Outcome, offered: list[Link], on_page: list[str], html: Html) -> None:
        """Marks the suspects among the links just `offered`, and gives `outcome` its evidence."""
        url, host, family = outcome.ticket.url, outcome.ticket.host, outcome.ticket.pattern
        links = [link for link in offered if not link.skip]
        if not (links or family):
            return
        if len(self._growth) + len(self._sessions) > _MOST_REMEMBERED:
            for memory in (self._suspects, self._growth, self._thin, self._sessions):
                memory.clear()
        new = [link.url for link in links if not self._seen.is_suspect(link.url)]
        has_session = bool(links) and self._mark_sessions(outcome.ticket, links, on_page)
        # Near the seed, pages of another kind are what an index lists, and no sign of a trap.
        is_deep = bool(family) or outcome.ticket.depth > 3
        if new and (is_deep or pattern_of(url) == pattern_of(new[-1])):
            self._growth[host] += len(new) + 3
        is_due = bool(new and html) and self._growth[host] > _LINKS_PER_REPEAT
        was_dull = "news" in outcome.notes
        if not (family or has_session or is_due or was_dull or self._sampling.picks(host)):
            return
        folder = pattern_of(url, 1)
        kin = [link for link in on_page[:_MOST_LINKS] if pattern_of(link, 1) == folder]
        filters = _filter_links(url, kin)
        news = outcome.notes.get("news", PLENTY)  # A page that has not changed has no body.
        if html:
            echoes = url_tokens([url, *(link.url for link in links[:_MOST_LINKS])])
            # A page that leads nowhere cannot feed a trap, so even its own name is news.
            echoes = echoes if new else set(filter(str.isdigit, echoes))
            lines = Lines(html(), outcome.ticket.noise)
            news, parts = self._novelty.news(host, lines, echoes, is_filtered=bool(filters))
            if is_due:
                self._look_for_noise(outcome, parts)
        self._sampling.judged(host, is_real=bool(news or not new))
        evidence = outcome.evidence = Evidence(news)
        if is_dull := news <= A_LITTLE:
            outcome.notes["news"] = news
        if filters and "?" in url:
            # The items that a filter turns up are no suspects, and no reason to try more filters.
            evidence.news = min(news, A_LITTLE)
            is_empty = is_dull and all(link in filters or _PAGING.search(link) for link in new)
            doubted = [link for link in links if is_empty or link.url in filters]
            self._mark(host, doubted, folder, waits=True)
        elif is_dull:
            own = folder if filters else pattern_of(url)
            alike = [link for link in new if pattern_of(link, 1 if filters else 2) == own]
            if 2 * sum(link.count("/") == url.count("/") for link in alike) <= len(new):
                # Links to other kinds stay in the page's family, so made-up folders gain nothing.
                is_index = len({pattern_of(link, 1) for link in new}) == 1 and is_deep
                own = family or (folder if alike or is_index else pattern_of(url, 0))
            self._mark(host, links, own, waits=bool(alike) or is_deep)
        if new and family and is_dull:
            evidence.test = TrapTest(
                url=made_up(url, kin or new), family=family, links=len(on_page)
            )
            evidence.has_new_names = bool(self._novelty.unseen(family, url_tokens([url])))

    def _look_for_noise(self, outcome: Outcome, parts: list[Part]) -> None:
        """If page after page has only a few new lines, one is asked for a second time."""
        ticket, url, host = outcome.ticket, outcome.ticket.url, outcome.ticket.host
        self._thin[host] += 1
        is_thin = parts and not ticket.route.asks("method")
        if is_thin and self._thin[host] < _THIN_PAGES_PER_REPEAT:
            return
        del self._growth[host], self._thin[host]
        if is_thin:
            outcome.links.append(link_for_test(TrapTest(url=url, parts=parts), str(ticket.id)))

    def _mark(self, host: str, links: list[Link], pattern: str, *, waits: bool) -> None:
        self._suspects[host] += len(links) * waits
        for link in (link for link in links if not link.pattern):
            link.pattern, link.waits = pattern, waits and self._suspects[host] > _FREE_LINKS
            if link.waits:
                self._seen.suspect(link.url)

    def _mark_sessions(self, ticket: Ticket, links: list[Link], on_page: list[str]) -> bool:
        """A new session's id is in most of a page's links to its site, and not in its own URL."""
        for token in _LONG_TOKEN.findall(path_of(links[-1].url)):
            stamped = [link for link in links if token in link.url and token not in ticket.url]
            if stamped and 1.5 * len(stamped) >= sum(ticket.host in url for url in on_page):
                for link in stamped:
                    key = hash(link.url.replace(token, ""))
                    if self._sessions.get(key, token) != token:
                        link.pattern, link.waits = ticket.host + SESSIONS, True
                    elif len(stamped) > 1:
                        self._sessions[key] = token
                return True
        return False

    def read_test(self, ticket: Ticket, record: dict[str, Any], html: Html) -> Evidence:
        """Only a page that is like the real ones, and leads on, shows that a family has no end."""
        test, links, url = ticket.route.trap_test or {}, record["links"] or [], ticket.url
        if target := record["location"]:
            leads_on = pattern_of(target) == pattern_of(url) and len(target) >= len(url)
            return Evidence(is_endless=leads_on)
        if html is None or not 200 <= record["status"] < 300:
            return Evidence()
        lines = Lines(html(), ticket.noise)
        if "parts" in test:
            return Evidence(noise=lines.changed(test["parts"]))
        if not test["links"] <= len(links) <= 2 * test["links"] or all(map(self._seen.has, links)):
            return Evidence()
        news, _ = self._novelty.news(ticket.host, lines, url_tokens([url, *links]))
        return Evidence(news, is_endless=True)


def _filter_links(url: str, links: list[str]) -> set[str]:
    """If the page is a filtered list, its links that add, remove or change one choice."""
    own, *others = (url_tokens([_PAGING.sub("", each)]) for each in (url, *links))
    if sum(other > own or other < own for other in others) < 5:
        return set()
    pairs = zip(links, others, strict=True)
    return {link for link, other in pairs if other < own or (other - own and len(own - other) < 2)}
