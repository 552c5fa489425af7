"""Finds a login form on a page, and fills it in as a browser would."""

from collections.abc import Collection, Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from lxml.html import FormElement, HTMLParser, fromstring

from crawlproj.urls import resolve


class Submission(NamedTuple):
    """The request that a form makes."""

    method: str
    url: str
    body: bytes


def _forms(html: str) -> list[FormElement]:
    if "<form" not in html.lower():
        return []
    parser = HTMLParser(encoding="utf-8")
    return list(fromstring(html.encode(errors="replace"), parser=parser).iter("form"))


def field_names(html: str) -> list[str]:
    """Those that a person fills in, of all the page's forms."""
    controls = (control for form in _forms(html) for control in form.inputs if control.name)
    typed = (c.name for c in controls if c.get("type", "").lower() not in ("hidden", "submit"))
    return list(dict.fromkeys(typed))


def find_form(html: str, names: Collection[str]) -> FormElement | None:
    """The form with all these fields. A sign-up form has them too, and more, so the least wins."""
    forms = [form for form in _forms(html) if set(names) <= set(form.inputs.keys())]
    return min(forms, key=lambda form: len(form.xpath(".//input[@type='password']")), default=None)


def submit(form: FormElement, values: Mapping[str, str], url: str, codec: str) -> Submission | None:
    """None if the form's action is no http or https URL."""
    pairs = [(name, value) for name, value in form.form_values() if name not in values]
    buttons = form.xpath(".//input[@type='submit'] | .//button[not(@type) or @type='submit']")
    if buttons and (name := buttons[0].get("name")) and name not in values:
        pairs.append((name, buttons[0].get("value", "")))
    data = urlencode([*pairs, *values.items()], encoding=codec, errors="xmlcharrefreplace")
    bases = form.xpath("//base/@href")
    base = resolve(bases[0], url) if bases and form.get("action") else None
    if (action := resolve(form.get("action") or url, base or url)) is None:
        return None
    if form.method == "GET":
        return Submission("GET", f"{action.partition('?')[0]}?{data}", b"")
    return Submission("POST", action, data.encode())
