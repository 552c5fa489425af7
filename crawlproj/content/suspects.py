"""A worker's part in ending traps: it says which links are suspects, and reads probes."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from crawlproj.content.novelty import Lines, Novelty, url_tokens
from crawlproj.frontier.sampling import Sampling
from crawlproj.frontier.seen import SeenCache
from crawlproj.frontier.traps import A_LITTLE, PLENTY, SESSIONS, made_up, pattern_of
from crawlproj.model import Evidence, Link, Outcome, Probe, Ticket, probe_link
from crawlproj.urls import host_of, origin_of, path_of

_FREE_LINKS = 30
"""So many of a host's suspects do not wait, so that a few dull pages change no order."""
_LINKS_PER_REPEAT = 2000
_MOST_LINKS = 300
_MOST_REMEMBERED = 50_000
_PAGING = re.compile(r"(?<=[?&])(?:p|pg|page\w*|start|offset)=\d+")
_LONG_TOKEN = re.compile(r"(?<=[=/(])(?:(?=[a-zA-Z-]*\d)[\w-]{5,}|[a-zA-Z]{16,})(?![^/&;)?])")

type Html = Callable[[], str] | None


class Suspects:
    """Judges the pages that bring new links, or a sample of them where pages have been real."""

    def __init__(self, seen: SeenCache) -> None:
        self._seen, self._novelty, self._sampling = seen, Novelty(), Sampling()
        self._suspects: Counter[str] = Counter()
        self._growth: Counter[str] = Counter()
        """For each host, about how many URLs it has gained since a page was asked for twice."""
        self._sessions: dict[int, str] = {}
        """For a link without its session id, the id that it first came with."""

    def judge(self, outcome: Outcome, offered: list[Link], on_page: list[str], html: Html) -> None:
        """Marks the suspects among the links just `offered`, and gives `outcome` its evidence."""
        ticket, url = outcome.ticket, outcome.ticket.url
        links = [link for link in offered if not link.skip]
        family = ticket.pattern
        if not (links or family):
            return
        if len(self._growth) + len(self._sessions) > _MOST_REMEMBERED:
            self._suspects, self._growth, self._sessions = Counter(), Counter(), {}
        new = [link.url for link in links if not self._seen.is_suspect(link.url)]
        has_session = self._mark_sessions(url, links, on_page)
        # Near the seed, pages of another kind are what an index lists, and no sign of a trap.
        is_deep = bool(family) or ticket.depth > 3
        if new and (is_deep or pattern_of(url) == pattern_of(new[-1])):
            self._growth[ticket.host] += len(new) + 3
        is_due = self._growth[ticket.host] > _LINKS_PER_REPEAT
        if not (family or has_session or is_due or self._sampling.picks(ticket.host)):
            return
        own, near = url_tokens([url]), pattern_of(url, 1)
        kin = [link for link in on_page if pattern_of(link, 1) == near][:_MOST_LINKS]
        chosen = url_tokens([_PAGING.sub("", url)])
        choices = {link: url_tokens([_PAGING.sub("", link)]) for link in kin}
        filters = {link for link, other in choices.items() if other > chosen or other < chosen}
        is_filtered = len(filters) >= 5
        news = outcome.notes.get("news", PLENTY)  # A page that has not changed has no body.
        if html:
            # A page that leads nowhere cannot feed a trap, so even its own name is news.
            echoes = own | url_tokens(link.url for link in links[:_MOST_LINKS])
            echoes = echoes if new else set(filter(str.isdigit, echoes))
            lines = Lines(html(), ticket.noise)
            news, parts = self._novelty.news(ticket.host, lines, echoes, is_filtered=is_filtered)
            if is_due and self._growth.pop(ticket.host) and parts:
                outcome.links.append(probe_link(Probe(url=url, parts=parts), f"{ticket.id}"))
        is_real = news > A_LITTLE
        self._sampling.judged(ticket.host, is_real=is_real)
        evidence = outcome.evidence = Evidence(news)
        links = [link for link in links if not link.pattern]
        if not is_real:
            outcome.notes["news"] = news
        if is_filtered and "?" in url:
            # The items that a filter turns up are no suspects, and no reason to try more filters.
            kin_links = filters if is_real or not choices.keys() >= set(new) else choices
            evidence.news = min(news, A_LITTLE)
            self._mark(ticket, [link for link in links if link.url in kin_links], near, waits=True)
        elif not is_real:
            pattern, feeds_itself = _family_for(url, new, family, 1 if is_filtered else 2)
            self._mark(ticket, links, pattern, waits=feeds_itself or is_deep)
        if new and family and not is_real and SESSIONS not in family:
            onward = next((link for link in new if pattern_of(link, 1) == near), new[0])
            evidence.probe = Probe(url=made_up(url, onward), family=family, links=len(on_page))
            evidence.has_new_names = bool(self._novelty.unseen(family, url_tokens([url])))

    def _mark(self, ticket: Ticket, links: list[Link], pattern: str, *, waits: bool) -> None:
        self._suspects[ticket.host] += len(links) * waits
        for link in links:
            link.pattern, link.waits = pattern, waits and self._suspects[ticket.host] > _FREE_LINKS
            if link.waits:
                self._seen.suspect(link.url)

    def _mark_sessions(self, url: str, links: list[Link], on_page: list[str]) -> bool:
        """A new session's id is in most of a page's links to its site, and not in its own URL."""
        origin = origin_of(url)
        for token in _LONG_TOKEN.findall(path_of(links[-1].url)) if links else ():
            stamped = [link for link in links if token in link.url and token not in url]
            if 3 * len(stamped) < 2 * sum(link.startswith(origin) for link in on_page):
                continue
            for link in stamped:
                key = hash(link.url.replace(token, ""))
                if self._sessions.get(key, token) != token:
                    link.pattern, link.waits = host_of(url) + SESSIONS, True
                elif len(stamped) > 1:
                    self._sessions[key] = token
            return bool(stamped)
        return False

    def read_probe(self, ticket: Ticket, record: dict[str, Any], html: Html) -> Evidence:
        """Only a page that is like the real ones, and leads on, shows that a family has no end."""
        probe, links, url = ticket.route.probe or {}, record["links"] or [], ticket.url
        if target := record["location"]:
            leads_on = pattern_of(target) == pattern_of(url) and len(target) >= len(url)
            return Evidence(is_endless=leads_on)
        if html is None or not 200 <= record["status"] < 300:
            return Evidence()
        if "parts" in probe:
            return Evidence(noise=Lines(html(), ticket.noise).changed(probe["parts"]))
        is_alike = probe["links"] <= len(links) <= 2 * probe["links"]
        return Evidence(is_endless=is_alike and bool(self._seen.news(links, 1 << 50)))


def _family_for(url: str, new: list[str], inherited: str | None, folders: int) -> tuple[str, bool]:
    """The family for a page's suspects, and whether the page leads to more of its own kind.

    Suspects stay in their page's family, so that a trap gains nothing by making up folders.
    """
    own = pattern_of(url, folders)
    kin = [link for link in new if pattern_of(link, folders) == own]
    siblings = sum(link.count("/") == url.count("/") for link in kin)
    if 2 * siblings > len(new):
        return own, True
    return inherited or pattern_of(url, 1 if kin else 0), bool(kin)
