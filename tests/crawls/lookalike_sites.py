"""Real sites that could be taken for traps, as routes. Every page of each must be fetched."""

import itertools
import random
from datetime import date, timedelta

from tests.crawls.endless_sites import days, framed, link, numbers_in, spelled
from tests.sites import prose

WORDS = "red old oak tall lamp desk chair shelf brass plain round small".split()


def series(size, body, address="/list?page={}".format, title="Page {}".format, furniture=3):
    """Each page links only to the next, so one wrong verdict too many loses all the rest."""
    paths = ["/", *map(address, range(1, size))]
    return {
        path: framed(
            title(n),
            body(n, random.Random(n)) + "".join(link(p, "next") for p in paths[n + 1 : n + 2]),
            furniture,
        )
        for n, path in enumerate(paths)
    }


def untitled(n):
    return "Archive"


def cursor(n):
    return f"/feed?after={random.Random(n).randbytes(8).hex()}"


def day(n):
    return date(2019, 1, 1) + timedelta(n)


def pagination():
    def listing(entry, count=5):
        return lambda n, rng: "".join(f"<li>{entry(n * count + k, rng)}</li>" for k in range(count))

    def japanese(n, rng):
        return "".join(chr(rng.randrange(0x4E00, 0x5200)) for _ in range(12))

    def few_words(n, rng):
        return " ".join(rng.choices(WORDS, k=4))

    def sortable(n, rng):
        views = [f"sort={key}" for key in ("name", "age", "cost")] + ["v=a", "v=b", "v=c"]
        links = "".join(link(f"/list?tag=all&{view}", view) for view in views)
        return listing(few_words, 10)(n, rng) + links

    return {
        "in heavy furniture": series(1000, listing(lambda n, _: prose(n, 4)), furniture=100),
        "one short entry each": series(400, listing(lambda n, _: prose(n, 2), 1), cursor, untitled),
        "a small vocabulary": series(400, listing(few_words), cursor, untitled),
        "beside sorting links": series(400, sortable, "/list?tag=all&page={}".format, untitled),
        "numbered entries": series(400, listing(lambda n, _: f"Order {n}"), cursor, untitled),
        "without spaces": series(400, listing(japanese, 1), cursor, untitled),
        "only its own number": series(400, lambda n, _: ""),
        "pictures": series(400, lambda n, _: f'<img src="/p/{n}.jpg">', cursor, untitled),
    }


def figures():
    def by_date(body):
        return series(400, body, lambda n: f"/on/{day(n)}", lambda n: spelled(day(n), "en"))

    def by_cursor(body):
        return series(400, body, cursor, untitled)

    def table(n, rng):
        cells = (f"<tr><td>{w}</td><td>{rng.uniform(0, 999):.2f}</td></tr>" for w in WORDS)
        return f"<table>{''.join(cells)}</table>"

    def small(n, rng):
        return "".join(f"<p>{name}: {rng.randrange(1, 20)}</p>" for name in ("Wind", "Rain", "Low"))

    def tides(n, rng):
        return f"<p>High water {rng.randrange(24)}:{rng.randrange(60):02}</p>"

    return {
        "a table": by_cursor(table),
        "one rate": by_date(lambda n, rng: f"<p>EUR/USD {rng.uniform(1, 1.3):.4f}</p>"),
        "three small ones": by_cursor(small),
        "one small one": by_date(lambda n, rng: f"<p>High of {rng.randrange(30)} °C</p>"),
        "after a date": by_date(lambda n, r: f"<p>{day(n)}: {r.randrange(40)} mm, {n % 23} °C</p>"),
        "times of day": by_date(tides),
        "with units": by_cursor(lambda n, rng: f"<p>{rng.randrange(10**5)}kWh</p>"),
        "long ones": by_cursor(lambda n, rng: f"<p>{rng.randrange(10**14, 10**15)}</p>"),
    }


def bare(*paths):
    return framed("Index", "".join(link(path, "open") for path in paths))


def story(path):
    return framed("Story", f"<p>{prose(path)}</p>")


def with_stories(indexes):
    """Routes for {index: [paths]}. A path that is no index is a real page."""
    stories = {path: story(path) for paths in indexes.values() for path in paths}
    return stories | {index: bare(*paths) for index, paths in indexes.items()}


def levels(*fan_outs):
    indexes, level = {"/": ["/archive/"]}, ["/archive/"]
    for fan_out in fan_outs:
        indexes |= {path: [f"{path}{n}/" for n in range(fan_out)] for path in level}
        level = [child for path in level for child in indexes[path]]
    return with_stories(indexes | {path: [f"/story/{prose(path, 1)}"] for path in level})


def bare_indexes():
    chain = ["/", *(f"/index/{n}" for n in range(1, 500))]
    sparse = {path: chain[n + 1 : n + 2] for n, path in enumerate(chain)}
    stubs = [f"/stub?id={n}" for n in range(400)]
    albums = {f"/album/{a}": [f"/photo/{a}-{n}" for n in range(20)] for a in range(20)}
    return {
        "in a chain": with_stories({p: [*more, f"/story{p}"] for p, more in sparse.items()}),
        "mostly empty": with_stories(
            {
                p: more + [f"/story{p}"] * (n % 40 == 19)
                for n, (p, more) in enumerate(sparse.items())
            }
        ),
        "side by side": levels(500),
        "on four levels": levels(4, 4, 4, 4),
        "a gallery": with_stories({"/": ["/albums"], "/albums": [*albums], **albums})
        | {p: framed("Photo", f'<img src="{p}.jpg">') for paths in albums.values() for p in paths},
        "stubs that a real page lists": {"/": story("/") + bare(*stubs)}
        | dict.fromkeys(stubs, framed("Stub", "")),
    }


def listed(leaves, *, chained=False):
    """Indexes of 40 `leaves` each. The home page lists them all, or each leads to the next."""
    parts = list(itertools.batched(leaves, 40, strict=False))
    indexes = [f"/browse?part={n}" for n in range(len(parts))]
    routes = {"/": story("/") + bare(*indexes[: 1 if chained else None])}
    for n, (index, part) in enumerate(zip(indexes, parts, strict=True)):
        routes[index] = bare(*part, *indexes[n + 1 : n + 1 + chained])
    return routes | leaves


def catalogues(size=1200):
    names = [prose(f"name {n}", 2) for n in range(size)]
    members = {f"/people/{name.replace(' ', '-')}": framed(name, "") for name in names}
    same = {f"/scan/{n}": framed("Scan", "<canvas></canvas>") for n in range(size)}
    lazy = {f"/view?p={n}": framed("", f'<img data-src="/i?p={n}">') for n in range(size)}
    words = [f"/define/{prose(n, 1)}x{n % 7}" for n in range(size)]
    entries = {
        path: framed(path[8:], link(after, after[8:]))
        for path, after in zip(words, [*words[1:], "/"], strict=True)
    }
    return {
        "members": listed(members),
        "members, page by page": listed(members, chained=True),
        "identical pages": listed(same),
        "identical pages, page by page": listed(same, chained=True),
        "lazy pictures, page by page": listed(lazy, chained=True),
        "a dictionary, word by word": {"/": story("/") + link(words[0])} | entries,
    }


def table_by_facets(cell, regions):
    facets = [prose("regions", regions).split(), range(2010, 2025), ("farms", "mills", "shops")]
    address = "/figures?area={}&year={}&trade={}".format
    routes = {"/": story("/") + link(address(*(values[0] for values in facets)))}
    for chosen in itertools.product(*facets):
        rng = random.Random(str(chosen))
        rows = "".join(f"<tr><td>{name}</td><td>{cell(rng)}</td></tr>" for name in WORDS[:4])
        links = (
            link(address(*chosen[:n], value, *chosen[n + 1 :]), value)
            for n, values in enumerate(facets)
            for value in values
        )
        routes[address(*chosen)] = framed("Figures", f"<table>{rows}</table>{''.join(links)}")
    return routes


def long_series(size=1200):
    def posts(n, rng):
        return f"<p>{prose(n)}</p>" if n < 20 or n > size - 20 else "<p>No posts.</p>"

    plain = series(size, lambda n, _: "", "/deed/{}".format, "Deed {}".format)
    readers = itertools.count(5000)
    return {
        "only its own number": plain,
        "with a visitor counter": {
            path: lambda _, text=text: f"{text}<p>Reader {next(readers)}</p>"
            for path, text in plain.items()
        },
        "years without posts": series(size, posts, lambda n: f"/log/{day(n):%Y/%m/%d}", untitled),
        "tables of large figures": table_by_facets(lambda rng: rng.randrange(10**5), size // 45),
        "tables of small figures": table_by_facets(lambda rng: rng.randrange(12), size // 45),
    }


def calendar_with_events(every, count):
    """An endless calendar, and the pages of it that have an event or are one."""
    empty, first = days(), date(2027, 1, 4)
    dates = {first + timedelta(every * n) for n in range(-count // 2, count // 2)}

    def answer(path):
        if path.startswith("/event/"):
            return story(path)
        when = date(*numbers_in(path)) if numbers_in(path) else first
        return empty(path) + link(f"/event/{when}", prose(when, 5)) * (when in dates)

    return answer, {f"/event/{when}" for when in dates}


REAL_SITES = {
    "pagination": pagination,
    "figures": figures,
    "bare indexes": bare_indexes,
    "catalogues": catalogues,
    "long series": long_series,
}
