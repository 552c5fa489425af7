"""Whether a page is empty without its scripts.

This runs on every page, so it parses nothing: it walks the body, jumping over scripts and page
furniture, and stops at the first sentences. Amounts of text are in bytes.
"""

import re

_ENOUGH_TEXT = 120
_ENOUGH_TEXT_AFTER_MOUNT = 500  # What follows a mount point may be an unmarked footer.
_A_HEADING = 40
_A_MENU = 200
_MAX_STEPS = 1000

_SKIPPED = b"script style noscript template title svg select nav header footer aside".split()
_END_OF = {name: re.compile(b"</" + name, re.I) for name in _SKIPPED} | {b"!--": re.compile(b"-->")}
# The start of something to skip, or a tag and then text or the end of a container.
_STEP = re.compile(
    rb"<(?:(!--|(?:%b)(?=[\s>])(?![^<>]*+(?<=/)>))"
    rb"|([^<>]*+)>\s*+(?:([^<]++)|(?=</(?:div|main|section|\w++-))))" % b"|".join(_SKIPPED),
    re.I,
)
_MOUNT = re.compile(
    rb"main\b|[a-z]++-(?:root|app)\b|[a-z].*?\s(?:"
    rb"""id=["']?[_-]*+(?:\w++-)?(?:root|app|application|next|nuxt|gatsby|svelte|mount|main"""
    rb"""|content|view|outlet)(?![\w-])|(?:ng|ui)-view|class=["']?(?:spinner|loader|loading)\b)""",
    re.I | re.S,
)
_PLACEHOLDER = re.compile(
    rb"loading\s*+$|(?:loading|please wait)[\w ]{0,30}(?:\.\.\.|\xe2\x80\xa6|&hellip;)"
    rb"|.{0,80}?(?:(?:enable|turn on|requires?|needs?) javascript|javascript (?:is )?required)",
    re.I | re.S,
)
# Ten times twelve bytes of text outside links, before any furniture or empty container.
_RUNNING_TEXT = re.compile(
    rb"(?>(?:[^<]{0,11}+<(?>a [^<>]*+>[^<]*+|/[^<>]*+>\s*+"
    rb"|(?!scr|sty|nav|nos|foo|tem|[!/])[^<>]*+>\s*+(?!</div|</main))){0,80}?[^<]{12}){10}"
)
_NOT_CONTENT = [(b"<" + name, b"</" + name) for name in (b"script", b"noscript", b"header")]
_PROGRAM = re.compile(rb"<script(?![^<>]*?type=.?application/(?:ld\+)?json)", re.I)
_REFRESH = re.compile(rb"http-equiv=.?refresh", re.I)


def needs_scripts(body: bytes) -> bool:
    """True for an application's shell: a page with scripts and next to no content of its own."""
    return bool(_PROGRAM.search(body)) and not _has_headline_and_text(body) and _is_shell(body)


def _has_headline_and_text(body: bytes) -> bool:
    """The way out for most pages: it takes no Python step for each tag."""
    headline = body.find(b"<h1")
    if headline < 0 or not _RUNNING_TEXT.match(body, headline):
        return False
    for opening, closing in _NOT_CONTENT:
        start = body.rfind(opening, 0, headline)
        if start >= 0 and body.find(closing, start, headline) < 0:
            return False
    return True


def _is_shell(body: bytes) -> bool:
    texts: list[bytes] = []
    text = link_text = 0
    has_mount = has_slot = False
    position = max(body.find(b"</head>"), 0)
    for _ in range(_MAX_STEPS):
        if not (step := _STEP.search(body, position)):
            break
        position = step.end()
        skipped, tag, words = step.groups()
        if skipped:
            if not (end := _END_OF[skipped.lower()].search(body, position)):
                return False
            position = end.start()
        elif not words:
            if not tag.startswith(b"/"):
                has_mount = has_mount or bool(_MOUNT.match(tag))
                has_slot = has_slot or b" id=" in tag
        elif tag.startswith((b"a ", b"A ")):
            link_text += len(words)
        else:
            texts.append(words)
            text += len(words.rstrip())
            if text >= (_ENOUGH_TEXT_AFTER_MOUNT if has_mount else _ENOUGH_TEXT):
                return False
    else:
        return False

    if has_mount or any(map(_PLACEHOLDER.match, texts)):
        return True
    is_bare = text < _A_HEADING and link_text < _A_MENU if has_slot else text == 0
    # A page that only forwards the reader is followed without a browser.
    return is_bare and (has_slot or link_text < _A_HEADING) and not _REFRESH.search(body)
