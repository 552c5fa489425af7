"""What counts as a change between two copies of a page, and how it is spelled out."""

import random
import re

import pytest

from crawlproj.changes import alignment
from crawlproj.changes.aside import pack_aside, visible_words
from crawlproj.changes.compare import Comparer, Edit
from crawlproj.changes.outage import pages_in_outage
from crawlproj.content.document import Document
from crawlproj.items import RECORD_KEYS
from crawlproj.store.reader import StoredVisit
from tests.sites import prose

MONDAY, TUESDAY = "2026-08-31T09:00:03Z", "2026-09-01T14:27:40Z"
ONE, TWO, THREE, SIDE = (prose(name, 20) for name in ("one", "two", "three", "side"))


def copy(content=ONE, *, page=None, extractor="today", notes=None, **record):
    """`page` is all of the page's HTML, where the test cares what was left aside."""
    record = dict.fromkeys(RECORD_KEYS) | {"status": 200, "fetched_at": MONDAY} | record
    notes = {"extractor": extractor, **(notes or {})}
    if page:
        notes["aside"] = pack_aside(visible_words(Document(page, "http://a.example/")), content)
        record["size"] = len(page)
    return StoredVisit(record | {"content": content}, notes)


def compare(old, new, ignore=None):
    return Comparer({}, {}, ignore).compare(old, new)


def edits(old, new, ignore=None):
    return [(edit.part, edit.old, edit.new) for edit in compare(old, new, ignore)[1]]


def html(*paragraphs):
    return "".join(f"<p>{text}</p>" for text in paragraphs)


def text(*paragraphs):
    return "\n\n".join(paragraphs)


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("title", "Tea", "Coffee"),
        ("description", None, "Leaves"),
        ("lang", "en", "sv"),
        ("canonical", "https://a.example/1", None),
        ("canonical", "http://a.example/1", "https://a.example/1"),
        ("noindex", True, False),
        ("status", 200, 203),
        ("content_type", "text/html", "text/plain"),
    ],
)
def test_metadata_counts(key, old, new):
    change, (edit,) = compare(copy(**{key: old}), copy(**{key: new}))
    assert (change, edit.part) == ("changed", key)


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        *[(200, 404, "gone"), (200, 410, "gone"), (200, 403, "changed"), (301, 404, "changed")],
        *[(301, 302, "changed"), (404, 200, "new"), (404, 410, None), (200, 503, None)],
        (200, 429, None),
    ],
)
def test_a_new_status(old, new, change):
    assert compare(copy(status=old), copy(status=new))[0] == change


def test_an_edit_is_given_in_words_with_its_context():
    old, new = "Tea costs 3.50 a pound.\n\nWe close at five.", "Tea costs 4.10 a pound.\n\nNew!"
    assert compare(copy(text(ONE, old, TWO)), copy(text(ONE, new, TWO)))[1] == [
        Edit("text", "3.50", "4.10", before="Tea costs", after="a pound."),
        Edit("text", "We close at five.", "New!", before="a pound."),
    ]
    (figure,) = compare(copy("In stock\n17\nOrder"), copy("In stock\n18\nOrder"))[1]
    assert figure == Edit("text", "17", "18", before="In stock", after="Order")
    assert edits(copy("橋は土曜日に開いた"), copy("橋は日曜日に開いた")) == [("text", "土", "日")]
    assert edits(copy("a  b\n\n\nc"), copy("a b\nc")) == []


def test_the_differences_turn_the_old_into_the_new(monkeypatch):
    chance = random.Random(1)
    for trial in range(600):
        # Half of the trials are past the limit of work, and are not aligned.
        monkeypatch.setattr(alignment, "_MOST_WORK", 10**9 if trial % 2 else 20)
        old, new = (chance.choices(["a", "b", "cd"], k=chance.randrange(12)) for _ in "12")
        patched = list(old)
        for left, right in reversed(alignment.differences(old, new)):
            patched[left] = new[right]
        assert patched == new
        assert bool(edits(copy(" ".join(old)), copy("\n".join(new)))) == (old != new)


@pytest.mark.parametrize(
    ("old", "new", "is_noise"),
    [
        ("![A b](http://a.example/x.png?v=1)", "![A b](http://a.example/x.png?v=2)", True),
        ("![](http://a.example/x.jpg?1767000000)", "![](http://a.example/x.jpg)", True),
        ("![](http://a.example/i?id=1&ts=5)", "![](http://a.example/i?id=1&ts=6)", True),
        ("![](http://a.example/x.0a1b2c3d.svg)", "![](http://a.example/x.99ffee00.svg)", True),
        ("![](https://i0.cdn.example/u/7)", "![](https://img-b.cdn.example/u/7)", True),
        ("[![a](http://a.example/x?t=1)](/b)", "[![a](http://a.example/x?t=2)](/b)", True),
        ("[PDF](http://a.example/x.pdf?ver=1)", "[PDF](http://a.example/x.pdf?ver=2)", True),
        ("[Like](http://a.example/?_wpnonce=1)", "[Like](http://a.example/?_wpnonce=2)", True),
        ('<link href="/a.css?v=1">', '<link href="/a.css?v=2">', True),
        ("/photos/x.jpg?v=1", "/photos/x.jpg?v=2", True),
        ("![](http://a.example/x.png?v=1)", "![](http://a.example/y.png?v=1)", False),
        ("![A](http://a.example/x.png?v=1)", "![B](http://a.example/x.png?v=2)", False),
        ("![](http://a.example/chart.png?y=2025)", "![](http://a.example/chart.png?y=2026)", False),
        ("![](http://a.example/i?id=1767000000)", "![](http://a.example/i?id=1767000001)", False),
        ("![](http://a.example/x.png)", "![](http://b.example/x.png)", False),
        ("[Film](http://a.example/watch?v=1)", "[Film](http://a.example/watch?v=2)", False),
        ("[Go](http://1.a.example/)", "[Go](http://2.a.example/)", False),
    ],
)
def test_an_address_changes_only_if_it_names_something_else(old, new, is_noise):
    change, _ = compare(copy(text(ONE, f"See {old} here")), copy(text(ONE, f"See {new} here")))
    assert change == ("same" if is_noise else "changed")


@pytest.mark.parametrize(
    ("old", "new", "is_noise"),
    [
        ("As of 09:00, 31 August 2026", "As of 14:27, 1 September 2026", True),
        ("Mon Aug 31st, 4:00 AM", "Tue Sep 1st, 9:27 AM", True),
        ("Made 2026-08-31T14:30:04.120+05:30", "Made 2026-09-01T19:57:41.007+05:30", True),
        ("It is 09:00:03", "It is 14:27:40", True),
        ("At 09:00:03 we had 3 left", "At 14:27:40 we had 4 left", False),
        ("Opens at 9:00", "Opens at 14:27", False),
        ("Sale: 10:15, 31 August 2026", "Sale: 14:27, 1 September 2026", False),
    ],
)
def test_a_clock_that_shows_the_time_of_the_request_is_no_change(old, new, is_noise):
    change, _ = compare(copy(text(ONE, old)), copy(text(ONE, new), fetched_at=TUESDAY))
    assert change == ("same" if is_noise else "changed")


def test_ignore_leaves_out_only_what_it_matches():
    old = copy(text("Visitors: 7", ONE), title="Tea (7 new)")
    new = copy(text("Visitors: 8", TWO), title="Tea (9 new)")
    assert edits(old, new, r"^Visitors: \d+$|\(\d+ new\)") == [("text", ONE, TWO)]


def test_fields_count_unless_their_selectors_differ():
    old, new = (copy(notes={"fields": ["a", "b"]}, a=a, b=b) for a, b in (("1", ["x"]), ("2", [])))
    assert edits(old, new) == [("a", "1", "2"), ("b", "x", "")]
    _, found = Comparer({"css.a": "p"}, {"css.a": "h1"}).compare(old, new)
    assert [edit.part for edit in found] == ["b"]


def test_a_block_that_the_extractor_takes_only_sometimes_is_no_change():
    left_out = copy(text(ONE, TWO), page=html(ONE, TWO, SIDE, "an advert"))
    taken = copy(text(ONE, TWO, SIDE), page=html(ONE, TWO, SIDE, "some other noise"))
    assert edits(left_out, taken) == edits(taken, left_out) == []

    without = copy(text(ONE, TWO), page=html(ONE, TWO))
    hidden = copy(text(ONE, TWO), page=f"{html(ONE, TWO)}<div hidden>{html(SIDE)}</div>")
    assert edits(without, taken) == [("text", "", SIDE)]
    assert edits(taken, without) == edits(taken, hidden) == [("text", SIDE, "")]


def test_a_line_that_goes_counts_though_the_sidebar_has_the_same_words():
    old = copy(text(ONE, "Sold out"), page=html(ONE, "Sold out", "Tea: Sold out"))
    assert edits(old, copy(ONE, page=html(ONE, "Tea: Sold out"))) == [("text", "Sold out", "")]


def test_another_extractor_changes_nothing_and_hides_no_edit():
    formula = "Each carries W48 of 10 loads"
    page = html(ONE, formula, SIDE, "By Ann", TWO, THREE, "It took 9 ms")
    old = copy(text(ONE, formula, SIDE, TWO), extractor=None, size=len(page))
    content = text(f"# {ONE}", formula.replace("W48", r"$\frac{W}{48}$"), "By Ann", TWO, THREE)
    page = page.replace("9 ms", "11 ms")
    assert edits(old, copy(content, page=page)) == []

    word = TWO.split()[5]
    for was, now in [(word, "other"), (word, f"{word} never"), (f" {word}", ""), ("10", "100")]:
        change, _ = compare(old, copy(content.replace(was, now), page=page.replace(was, now)))
        assert change == "changed", (was, now)
    added = copy(text(content, "Closed on Sunday"), page=page + html("Closed on Sunday"))
    assert compare(old, added)[0] == "changed"


def test_a_redirect_that_varies_changes_only_by_leaving_its_range():
    def to(target, **notes):
        return copy(None, status=302, location=f"http://a.example/{target}", notes=notes)

    assert compare(to("wiki/A"), to("wiki/B"))[0] == "changed"
    assert compare(to("wiki/A"), to("wiki/B", varies="http://a.example/wiki/"))[0] == "same"
    assert compare(to("wiki/A"), to("login", varies="http://a.example/wiki/"))[0] == "changed"


def test_text_that_is_made_to_be_slow_is_compared_in_linear_time():
    for piece in ("![", "](", "1:00 ", "//a.", "href='", " "):
        old, new = (copy(f"{piece * 100_000}{end}") for end in "xy")
        assert re.fullmatch("same|changed", compare(old, new)[0])


def asked(count, *, linked=True, was="different", **now):
    record = {"status": 200, "location": None, "change": "changed", "depth": 1, "url": "u"}
    record |= {"referer": "/" if linked else None, "content_hash": None} | now
    return [
        (object(), {"content_hash": n + 1 if was == "different" else was}, record)
        for n in range(count)
    ]


@pytest.mark.parametrize(
    "answer",
    [{"status": 404}, {"status": 403}, {"location": "/down?from=x"}, {"content_hash": "sorry"}],
)
def test_one_answer_for_most_linked_pages_is_an_outage(answer):
    well = asked(3, change="same")
    assert len(pages_in_outage(well + asked(4, **answer) + asked(40, linked=False, **answer))) == 44
    assert not pages_in_outage(well + asked(300, linked=False, **answer))
    assert not pages_in_outage(well + asked(9, **answer))
    assert not pages_in_outage(well * 9 + asked(20, **answer))
    assert not pages_in_outage(well + asked(20, was="one page", **answer))
