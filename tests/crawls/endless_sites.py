"""Traps as they are met on the web. Each is a function from a path to a page or an Answer."""

import calendar
import itertools
import random
import re
import string
import uuid
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlencode

from tests.sites import prose, redirect

TODAY = date(2027, 1, 4)
MONTHS = {
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "pl": "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października"
    " listopada grudnia",
}
WEEKDAYS = {
    "de": "Montag Dienstag Mittwoch Donnerstag Freitag Samstag Sonntag",
    "pl": "poniedziałek wtorek środa czwartek piątek sobota niedziela",
}


def link(href, text="more"):
    return f'<a href="{href}">{text}</a>'


def framed(title, body, furniture=3):
    notices = "".join(f"<p>{prose(f'notice {n}')}</p>" for n in range(furniture))
    return (
        f"<!doctype html><html><head><title>{title} | Riverside</title></head><body>"
        f"<main><h1>{title}</h1>{body}</main><footer>{notices}</footer></body></html>"
    )


def numbers_in(path):
    return [int(number) for number in re.findall(r"-?\d+", re.sub(r"(?<=\d)-", " ", path))]


def spelled(day, language):
    if language == "ja":
        return f"{day.year}年{day.month}月{day.day}日（{'月火水木金土日'[day.weekday()]}）"
    if language == "en":
        ending = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
        return f"{day:%A, %B} {day.day}{ending}, {day.year}"
    weekday, month = WEEKDAYS[language].split(), MONTHS[language].split()
    return f"{weekday[day.weekday()]}, {day.day}. {month[day.month - 1]} {day.year}"


def days(language="en", footer=lambda: ""):
    def answer(path):
        day = date(*numbers_in(path)) if numbers_in(path) else TODAY
        near = [day + timedelta(step) for step in (-1, 1)]
        links = " ".join(link(f"/events?date={other}", spelled(other, language)) for other in near)
        text = f"<p>There is nothing planned in the town hall for {spelled(day, language)}.</p>"
        return framed(spelled(day, language), f"{text}<nav>{links}</nav>{footer()}")

    return answer


def months(address, *, day_links=False, week_numbers=False):
    def answer(path):
        year, month, *day = numbers_in(path) or (TODAY.year, TODAY.month)
        if day:
            return framed(f"{date(year, month, *day):%d %B %Y}", "<p>No events.</p>")
        rows = ""
        for week in calendar.Calendar().monthdatescalendar(year, month):
            cells = [week[0].isocalendar().week] * week_numbers + [
                link(f"/calendar/{d:%Y/%m/%d}", d.day) if day_links else d.day for d in week
            ]
            rows += "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"
        near = [divmod(year * 12 + month - 1 + step, 12) for step in (-12, -1, 1, 12)]
        links = (
            link(address.format(y, m + 1), f"{calendar.month_abbr[m + 1]} {y}") for y, m in near
        )
        title = f"{calendar.month_name[month]} {year}"
        return framed(title, f"<table>{rows}</table>{' '.join(links)}")

    return answer


def weeks(path):
    (offset,) = numbers_in(path) or [0]
    first = TODAY + timedelta(weeks=offset)
    rows = "".join(f"<li>{first + timedelta(n):%a %d %b}: free</li>" for n in range(7))
    links = link(f"/agenda?w={offset - 1}", "earlier") + link(f"/agenda?w={offset + 1}", "later")
    return framed(f"Week {first.isocalendar().week}, {first.year}", f"<ul>{rows}</ul>{links}")


def timestamps(path):
    (now,) = numbers_in(path) or [1_799_020_800]
    day = date(1970, 1, 1) + timedelta(seconds=now)
    return framed(f"{day:%d/%m/%Y}", link(f"/day.php?t={now + 86400}", "next day"))


def calendars():
    rng = random.Random(1)
    teasers = [f"<li>{prose(n, 6)} {rng.randrange(10, 99)}.00</li>" for n in range(12)]
    return {
        "months": months("/calendar?year={}&month={}"),
        "months with week numbers": months("/calendar/{}-{:02}", week_numbers=True),
        "months with day links": months("/calendar/{}/{}/", day_links=True),
        "months by short names": months("/cal.php?y={}&m={}"),
        "weeks by offset": weeks,
        "timestamps": timestamps,
        **{f"days in {language}": days(language) for language in ("en", "de", "pl", "ja")},
        "days with a timer": days(footer=lambda: f"<p>Generated in {rng.random():.4f} s</p>"),
        "days with teasers": days(footer=lambda: "".join(rng.sample(teasers, 3))),
    }


def session_site(address, new_id):
    """A menu of 30 real pages, whose links have a new id on each visit."""
    names = [prose(f"topic {n}", 1) for n in range(30)]

    def answer(path):
        name, session = next((name for name in names if name in path), names[0]), new_id()
        menu = "".join(f"<li>{link(address.format(n, session), n)}</li>" for n in names)
        return framed(name, f"<p>{prose(name)}</p><ul>{menu}</ul><p>Your visit: {session}</p>")

    return answer


def sessions():
    rng, counter = random.Random(2), itertools.count(41_000)

    def hex_id():
        return rng.randbytes(16).hex()

    def letters():
        return "".join(rng.choices(string.ascii_letters + string.digits, k=20))

    return {
        "named sid": session_site("/{}.php?sid={}", hex_id),
        "in the query": session_site("/{}?visit={}", hex_id),
        "beside a page's name": session_site("/index.php?show={}&zx={}", letters),
        "as a folder": session_site("/s/{1}/{0}.html", hex_id),
        "in brackets": session_site("/(S({1}))/{0}.aspx", letters),
        "a UUID": session_site("/docs/{};v={}", lambda: uuid.UUID(hex_id())),
        "a counter": session_site("/{}?n={}", lambda: next(counter)),
    }


def growing_paths():
    def crumbs(path):
        return " &gt; ".join(part.title() for part in path.split("/"))

    menu = "".join(link(f"{name}/", name) for name in ("about", "news", "shop", "help", "jobs"))
    return {
        "one link": lambda path: framed("Welcome", link("more/")),
        "a menu": lambda path: framed("Welcome", menu),
        "bread crumbs": lambda path: framed(
            crumbs(path), f"<p>You are in {crumbs(path)}</p>{menu}"
        ),
        "a folder listing": lambda path: framed(f"Index of {path}", link("loop/") + link("v2/")),
        "a growing query": lambda path: framed("Sign in", link(f"/in?{urlencode({'to': path})}")),
    }


FACETS = {
    "colour": "red green blue black white grey".split(),
    "size": "small medium large huge".split(),
    "brand": "acme borealis cobalt dynamo everest".split(),
    "fabric": "wool cotton linen silk".split(),
    "fit": "slim loose regular".split(),
}
CHOICES = [(name, value) for name, values in FACETS.items() for value in values]
STOCK = [
    {(name, random.Random(f"{n}{name}").choice(values)) for name, values in FACETS.items()}
    for n in range(155)
]


def shop(style="named", *, counts=False, per_page=12, card="<li>{}</li>"):
    """Values of one filter widen the list, and different filters narrow it."""

    def address(chosen):
        chosen = sorted(chosen)
        if style == "coded":
            return "/shop?f=" + ",".join(str(CHOICES.index(choice) + 300) for choice in chosen)
        if style == "folders":
            return "/shop/" + "".join(f"{name}-{value}/" for name, value in chosen) + "?"
        return f"/shop?{urlencode(chosen)}"

    def matching(chosen):
        wanted = len({name for name, _ in chosen})
        return [n for n, item in enumerate(STOCK) if len(item & chosen) == wanted]

    def answer(path):
        if path.startswith("/item/"):
            return framed(prose(path, 3), f"<p>{prose(f'about {path}')}</p>")
        number = int(dict(parse_qsl(path.partition("?")[2])).get("page", 1))
        parts = re.findall(r"\w+", path)
        chosen = {c for n, c in enumerate(CHOICES) if c[1] in parts or str(n + 300) in parts}
        found = matching(chosen)
        shown = found[(number - 1) * per_page : number * per_page]
        body = "".join(
            card.format(f"{link(f'/item/{n}', prose(f'/item/{n}', 3))} ${n * 7 % 90 + 9}.99")
            for n in shown
        )
        for choice in CHOICES:
            count = f" ({len(matching(chosen | {choice}))})" if counts else ""
            body += f"<li>{link(address(chosen ^ {choice}).rstrip('?'), choice[1])}{count}</li>"
        if counts:
            body += f"<p>Showing {len(shown)} of {len(found)} products</p>"
        if number * per_page < len(found):
            start = address(chosen) if chosen else "/shop?"
            body += link(f"{start}&page={number + 1}".replace("?&", "?"), "next")
        return framed(f"Shirts: {', '.join(value for _, value in sorted(chosen))}", body)

    return answer


def one_choice_each(path):
    """Every list is another handful of the stock, and an unknown choice is refused."""
    if path.startswith("/item/"):
        return shop()(path)
    chosen = dict(parse_qsl(path.partition("?")[2]))
    if not set(chosen.items()) <= set(CHOICES):
        return None
    shown = random.Random(path).sample(range(len(STOCK)), 6)
    cards = (f"<h3>{link(f'/item/{n}', prose(n, 2))}</h3><p>{n}.99</p>" for n in shown)
    others = (urlencode(sorted((chosen | {name: value}).items())) for name, value in CHOICES)
    return framed("Shirts", "".join([*cards, *(link(f"/shop?{query}") for query in others)]))


def filters():
    return {
        "one choice each": one_choice_each,
        "all on one page": shop(per_page=200),
        "in pages": shop(),
        "with counts": shop(counts=True),
        "with cards in one block": shop(card="<span>{}</span>"),
        "by code": shop("coded", counts=True),
        "as folders": shop("folders", counts=True, per_page=200),
    }


def error_pages():
    words = prose("dictionary", 400).split()

    def lost(new_link, text="The page {} was not found on this server."):
        def answer(path):
            rng = random.Random(path)
            links = "".join(f"<li>{new_link(rng)}</li>" for _ in range(5))
            said = text.format(path, rng.randbytes(8).hex(), " ".join(re.findall(r"\w+", path)))
            return framed("Sorry", f"<p>{said}</p><ul>{links}</ul>")

        return answer

    def slug(rng):
        chosen = rng.sample(words, 3)
        return link(f"/{chosen[0]}/{'-'.join(chosen)}", " ".join(chosen).title())

    def counted(path):
        (number,) = numbers_in(path) or [1]
        caption = f"<p>Results {number * 25 - 24} to {number * 25} of 57</p>"
        return framed("Search", caption + link(f"/find?page={number + 1}"))

    def numbered(path):
        (number,) = numbers_in(path) or [1]
        return framed(f"Page {number}", f"<p>No results.</p>{link(f'/list?page={number + 1}')}")

    return {
        "random names": lost(lambda rng: link(f"/{rng.randbytes(6).hex()}")),
        "random numbers": lost(lambda rng: link(f"/article/{rng.randrange(10**6)}")),
        "random folders and titles": lost(slug),
        "the path in words": lost(slug, "We looked everywhere for “{2}” but had no luck at all."),
        "a reference": lost(slug, "Something went wrong at {0}. Please quote {1} to our staff."),
        "pages past the last": numbered,
        "results past the last": counted,
    }


def redirect_chains():
    def after(path):
        return sum(numbers_in(path)) + 1

    def refresh(path):
        target = f"/wait/{after(path)}"
        return f'<meta http-equiv="refresh" content="0; url={target}">Redirecting to {target}'

    def behind_a_page(answer):
        return lambda path: framed("Home", link("/go/1")) if path == "/" else answer(path)

    def with_stops(path):
        target = f"/go/{after(path)}"
        return redirect(target) if after(path) % 5 else framed("Please wait", link(target))

    return {
        "numbered": behind_a_page(lambda path: redirect(f"/go/{after(path)}")),
        "growing": behind_a_page(lambda path: redirect(f"{path}/x", 301)),
        "by meta refresh": refresh,
        "with pages between": behind_a_page(with_stops),
    }


def noisy():
    """Each answer has something that no other has."""
    rng, visits = random.Random(3), itertools.count(70_000)

    def quote():
        return f"<aside>{prose(rng.random(), rng.randrange(6, 30))}</aside>"

    def token():
        return f"<p>Form key {''.join(rng.choices(string.ascii_lowercase, k=24))}</p>"

    def with_quote(answer):
        return lambda path: answer(path) + quote()

    return {
        "days with a counter": days(footer=lambda: f"<p>{next(visits):,} visits so far</p>"),
        "days with a quote": days("de", quote),
        "days with a token": days("pl", token),
        "days with a tracking pixel": days(footer=lambda: f'<img src="/t?{rng.random()}">'),
        "a growing path with a quote": with_quote(growing_paths()["a menu"]),
        "sessions with a quote": with_quote(sessions()["in the query"]),
    }


def wikis():
    """Five articles of 60 revisions each, and a page for any two revisions."""

    def answer(path):
        asked = dict(parse_qsl(path.partition("?")[2]))
        title = asked.get("title", path.removeprefix("/wiki/").strip("/") or "A")
        view = f"/w/index.php?title={title}&".__add__
        old, new = (int(asked.get(name, 60)) for name in ("oldid", "diff"))
        if max(old, new) > 60:
            return None
        tabs = [view(f"action={action}") for action in ("edit", "history")]
        tabs.append(f"/w/index.php?{urlencode({'title': 'Login', 'returnto': path})}")
        if asked.get("action") == "history":
            tabs += [view(f"oldid={n}&diff={n + 1}") for n in range(1, 60)]
        if "diff" in asked:
            tabs += [view(f"oldid={old}&diff={n}") for n in (new - 1, new + 1) if 0 < n <= 60]
        others = "".join(link(f"/wiki/{name}", name) for name in "ABCDE")
        text = f"<p>{prose(title)}</p><p>Revisions {old} and {new}</p>"
        return framed(title, text + others + "".join(map(link, tabs)))

    return {"edit, history and diff pages": answer}


TRAPS = {
    "noise": noisy,
    "wikis": wikis,
    "calendars": calendars,
    "sessions": sessions,
    "growing paths": growing_paths,
    "filters": filters,
    "error pages": error_pages,
    "redirect chains": redirect_chains,
}


def serve_trap(serve, answer, routes=None):
    """It runs dry in the end, so that a crawl that is caught fails and does not hang."""
    site = serve(routes)
    site.fallback = lambda asked: (
        answer(asked.path) if asked.path != "/robots.txt" and len(site.log) < 6000 else None
    )
    return site
