"""Small pages put together at random, for what the labelled pages lack.

Those are all large commercial pages. These are bare ones, indexes and short threads, with content
of every form, in wrappers whose names mislead. `data-not` marks the furniture.
"""

from html import escape

MAIN, NOT_MAIN = "//body", "//*[@data-not]"

_PLAIN_NAMES = "content text entry post body page row block section wrapper container inner".split()
_MISLEADING = "sidebar share social comments menu nav footer header ads related promo modal".split()
_AFFIXES = "has-{} with-{} no-{} {}-enabled {}-open {}-layout page-{}-left {}-visible".split()
_CONSENT = (
    "This site uses cookies to improve your experience and to measure its traffic.",
    "We and our partners keep cookies on your computer. By going on you agree to their use.",
    "We value your privacy. You can accept all cookies or manage your preferences.",
)
_SMALL_PRINT = ("Copyright 2024. All rights reserved.", "© Example Ltd", "Powered by a static site")
_CODE = ("x = load(path)", "for item in items:", "    print(item)", "$ make install", "return 0;")


class PageMaker:
    """Makes pages whose words are drawn from `sentences`."""

    def __init__(self, sentences, random):
        self._sentences, self._random = sentences, random
        self._pick, self._between = random.choice, random.randint

    def page(self):
        title = self._words(1, 7)
        headline = self._maybe(0.85, f"<h1>{title}</h1>")
        kind = self._pick([self._story] * 5 + [self._scrap, self._scrap, self._thread, self._index])
        content = kind()
        is_framed = self._chance(0.75)
        after = self._some(0.2 * is_framed, self._form, self._related, self._advert)
        if kind == self._story and len(content) > 1000:
            after += self._some(0.3 * is_framed, self._comments)
        tag = self._pick(["main", "main", "article", "div", "div", ""])
        middle = self._pick(
            [
                self._wrapped(headline + content, tag) + after,
                self._wrapped(self._wrapped(headline + content, "article") + after, tag),
                headline + self._wrapped(content, tag) + after,
                self._wrapped(headline, tag) + self._wrapped(content) + after,
            ]
        )
        above = self._some(0.3 * is_framed, self._menu, self._header) + self._some(
            0.07, self._banner
        )
        below = self._some(0.2 * is_framed, self._sidebar, self._banner)
        if tag == "main" and middle.endswith("</main>") and middle.count("</main>") == 1:
            below += self._maybe(0.3, f"<p data-not>{self._words(1, 6)}</p>")
        below += self._some(0.6 * is_framed, self._footer)
        head = self._maybe(0.8, f"<title>{title}{self._maybe(0.4, ' | Site')}</title>")
        head += self._maybe(0.3, '<meta property="og:type" content="article">')
        return f"<html><head>{head}</head><body>{above}{middle}{below}</body></html>"

    def _chance(self, probability):
        return self._random.random() < probability

    def _maybe(self, probability, html):
        return html if self._chance(probability) else ""

    def _some(self, probability, *makers):
        return "".join(make() for make in makers if self._chance(probability))

    def _several(self, least, most, make):
        return "".join(make() for _ in range(self._between(least, most)))

    def _words(self, least, most):
        words = self._pick(self._sentences).split()[self._between(0, 3) :]
        return escape(" ".join(words[: self._between(least, most)]).capitalize())

    def _prose(self):
        return escape(" ".join(self._random.sample(self._sentences, self._pick([1, 1, 1, 2, 3]))))

    def _link(self, most=3):
        return f'<a href="/{self._between(1, 99)}">{self._words(1, most)}</a> '

    def _links(self, least, most, words=3):
        if self._chance(0.4):
            return self._several(least, most, lambda: self._link(words))
        return f"<ul>{self._several(least, most, lambda: f'<li>{self._link(words)}</li>')}</ul>"

    def _name(self):
        misleading = self._pick(_AFFIXES).format(self._pick(_MISLEADING))
        return f"{self._maybe(0.6, self._pick(_PLAIN_NAMES))} {self._maybe(0.3, misleading)}"

    def _wrapped(self, html, tag="div"):
        return f'<{tag} class="{self._name()}">{html}</{tag}>' if tag else html

    def _named(self, names, html, tag="div"):
        attribute = self._pick(["class", "id"])
        return f'<{tag} data-not {attribute}="{self._pick(names.split())}">{html}</{tag}>'

    def _paragraph(self):
        return f"<p>{self._prose()} {self._maybe(0.15, self._link())}</p>"

    def _insert(self):
        """Something other than a paragraph that a story may hold."""
        several, words = self._several, self._words
        columns = self._between(2, 4)

        def cell():
            return f"<td>{self._pick([words(1, 3), self._between(1, 999), self._link()])}</td>"

        def code():
            return f"<pre>{several(1, 5, lambda: self._pick(_CODE) + chr(10))}</pre>"

        return self._pick(
            [
                f"<h2>{words(1, 5)}</h2>{self._paragraph()}",
                f"<h3>{words(1, 5)}</h3>{self._paragraph()}",
                f"<p>{words(1, 9)}</p>",
                f'<p><a href="/earlier">{escape(self._pick(self._sentences))}</a></p>',
                f"<ul>{several(2, 5, lambda: f'<li>{words(1, 9)}</li>')}</ul>",
                f"<ol>{several(2, 5, lambda: f'<li>{self._paragraph()}</li>')}</ol>",
                f"<dl>{several(1, 4, lambda: f'<dt>{words(1, 2)}<dd>{words(2, 12)}')}</dl>",
                f"<table>{several(1, 5, lambda: '<tr>' + several(columns, columns, cell))}</table>",
                f"<blockquote>{self._paragraph()}<footer>{words(2, 3)}</footer></blockquote>",
                f"<details><summary>{words(2, 6)}</summary>{self._paragraph()}</details>",
                f"<aside>{self._paragraph()}</aside>",
                f'<div class="tabs"><div>{several(2, 3, lambda: f"<label>{words(1, 1)}</label>")}'
                f"</div><div>{several(2, 3, code)}</div></div>",
                self._wrapped(code()),
                code(),
            ]
        )

    def _story(self):
        def block():
            html = self._insert() if self._chance(share) else self._paragraph()
            return f'<div class="{name}">{html}</div>' if boxed else html

        def part():
            return self._wrapped(self._several(1, 7, block), tag)

        share, boxed, name = self._pick([0, 0.2, 0.5]), self._chance(0.15), self._name()
        tag = self._pick(["", "div", "div", "section"])
        rest = self._several(
            0, self._pick([0, 1, 2]), lambda: self._some(0.6, self._advert) + part()
        )
        return part() + rest

    def _scrap(self):
        """The few words and links of a page written by hand, or made for a test."""
        parts = [
            self._several(0, 2, lambda: f"<p>{self._words(1, 12)}</p>"),
            self._some(0.4, self._paragraph, self._insert, lambda: self._links(1, 8)),
            self._maybe(0.3, self._words(1, 9)),
        ]
        return "".join(self._random.sample(parts, 3))

    def _thread(self):
        def post(name):
            author = f'<div class="{byline}"><a href="/user/1">{self._words(1, 1)}</a></div>'
            return f'<{tag} class="{name}">{author}{self._several(1, 2, self._paragraph)}</{tag}>'

        tag, byline = self._pick(["div", "article", "li"]), self._pick(["author", "byline", "meta"])
        reply = self._pick(["comment", "reply", "post", "message", "answer"])
        posts = post(self._pick(["post", "topic", reply])) + self._several(
            2, 8, lambda: post(reply)
        )
        kind = self._pick(["DiscussionForumPosting", "QAPage"])
        declared = self._maybe(0.6, f'itemtype="https://schema.org/{kind}"')
        return f"<div {declared}>{posts}</div>"

    def _index(self):
        def card():
            price = f'<div class="price">${self._between(1, 99)}</div>'
            return f'<div class="card"><h3>{self._link(5)}</h3>{price}</div>'

        items = self._pick([self._links(3, 40, 6), self._several(3, 20, card)])
        return self._some(0.4, self._paragraph) + items

    def _menu(self):
        return self._named(
            "menu site-menu navbar topnav navigation breadcrumbs top", self._links(2, 7)
        )

    def _header(self):
        return f"<header data-not>{self._link()}{self._maybe(0.6, self._links(2, 6))}</header>"

    def _footer(self):
        text = self._pick([*_SMALL_PRINT, self._words(1, 8)])
        html = self._pick([text, f"<p>{text}</p>"]) + self._maybe(0.6, self._links(1, 4))
        return self._pick(
            [f"<footer data-not>{html}</footer>", self._named("footer site-footer", html)]
        )

    def _sidebar(self):
        html = self._maybe(0.6, f"<h3>{self._words(1, 2)}</h3>") + self._links(3, 8)
        return self._pick(
            [f"<aside data-not>{html}</aside>", self._named("sidebar leftSidebar menu", html)]
        )

    def _banner(self):
        text = self._pick([*_CONSENT, self._prose()]) + self._maybe(0.5, self._link())
        names = "cookie-notice cookieConsent consent-bar gdpr-banner cookies cookie-law-info"
        return self._named(names, f"<p>{text}</p>")

    def _advert(self):
        html = self._pick([self._link(7), "Advertisement", f"<p>{self._link(7)}</p>"])
        return self._named("ad ad-unit advert advertisement ads sponsored promo share-bar", html)

    def _related(self):
        heading = self._pick(["Related", "More stories", "You may also like", "Read next"])
        return self._named(
            "related related-posts more", f"<h3>{heading}</h3>{self._links(2, 5, 9)}"
        )

    def _comments(self):
        heading = self._maybe(0.6, f"<h2>{self._between(2, 9)} Comments</h2>")
        remarks = self._several(1, 3, lambda: f'<div class="comment">{self._paragraph()}</div>')
        return self._named("comments comments-area", heading + remarks)

    def _form(self):
        heading = self._pick(["Leave a reply", "Add a comment", "Newsletter", self._words(2, 4)])
        fields = self._several(1, 4, lambda: f"<p><label>{self._words(1, 2)}<input></label></p>")
        form = f"<form>{self._maybe(0.7, f'<p>{self._words(5, 14)}</p>')}{fields}</form>"
        return self._named("respond comment-form reply newsletter", f"<h3>{heading}</h3>{form}")
