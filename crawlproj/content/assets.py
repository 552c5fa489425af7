"""What a page or a style sheet loads."""

import re

import frostwork

_EMBEDS = (
    *(f"{tag}::attr(src)" for tag in ("img", "script", "source", "video", "audio", "track")),
    *(f"link[rel~={rel} i]::attr(href)" for rel in ("stylesheet", "icon", "preload")),
    "embed::attr(src)",
    "video::attr(poster)",
    "object::attr(data)",
)
_ASSETS = (
    frostwork.Page()
    .field_all("embeds", ", ".join(_EMBEDS))
    .field_all("srcsets", "img::attr(srcset), source::attr(srcset)")
    .field_all("sheets", "style::text")
    .field_all("styles", "[style*=url]::attr(style)")
)
_CSS_REFERENCE = re.compile(
    r"""url\(\s*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'()]+))\s*\)|@import\s*(?:"([^"\n]*)"|'([^'\n]*)')""",
    re.IGNORECASE,
)
_SRCSET_URL = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*+)")


def page_assets(html: bytes) -> list[str]:
    """The images, style sheets, scripts and media that a page loads."""
    found = _ASSETS.extract(html, "utf-8").to_dict()
    return [
        *filter(None, found["embeds"]),
        *(url.rstrip(",") for srcset in found["srcsets"] for url in _SRCSET_URL.findall(srcset)),
        *(url for css in found["sheets"] + found["styles"] for url in sheet_assets(css)),
    ]


def sheet_assets(css: str) -> list[str]:
    references = ("".join(groups) for groups in _CSS_REFERENCE.findall(css))
    return [reference for reference in references if reference and reference[0] != "#"]
