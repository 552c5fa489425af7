"""Pages on which no check finds anything, unless a test changes a part."""

import json

from tests.sites import prose


def sound(name, *links, head="", body="", title=None, description=None, h1=True, lang="en"):
    """The first link stands on line 4, and each further one on a line of its own."""
    description = f"About {name}" if description is None else description
    anchors = "".join(f'<a href="{link}">to {link}</a>\n' for link in links)
    return (
        f'<!doctype html><html lang="{lang}"><title>{name if title is None else title}</title>\n'
        f'<meta name="description" content="{description}">{head}\n'
        f"{f'<h1>{name}</h1>' * h1}<p>{prose(name)}</p>\n{anchors}{body}"
    )


def build(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def audit(crawler, target, *words, code=0, origin=None):
    """The JSON report, with `origin` cut from every URL."""
    result = crawler.command("audit", target, "-s", "DOWNLOAD_DELAY=0", "--json", *words, code=code)
    return json.loads(result.stdout.replace(origin, "") if origin else result.stdout)
