"""How much content extraction keeps, how much furniture it leaves, and what it costs.

    python -m benchmarks.extraction [--pages N]

What counts as main text on each documentation site is model-labelled: an XPath for each generator,
evaluated with lxml, which the extractor does not use. Markdown is scored as a reader gets it,
rendered by markdown-it. For the scores on labelled pages, see `python -m training --held-out`.
"""

import argparse
import random
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from statistics import mean

import lxml.html
from markdown_it import MarkdownIt

from benchmarks import labelled
from crawlproj.content.document import Document
from crawlproj.content.extraction import Extractor
from tests.needs import DEBIAN_DOCS, PUBLIC_DATA

FORMATS = ("text", "markdown")
URL = "https://example.org/docs/page.html"

# The model is not trained on this site.
HELD_OUT = "sqlite3-doc"

# For each package: the main text, and the navigation inside it. All the rest is navigation too.
LABELS = {
    "openjdk-17-doc": ("//main", "//nav"),
    "postgresql-doc-15": ("//body", "//div[@class='navheader' or @class='navfooter']"),
    "python3.11-doc": ("//div[@role='main']", "//a[@class='headerlink']"),
    "apache2-doc": (
        "//div[@id='page-content']",
        "//div[@id='quickview' or @class='toplang' or @class='top'] | //a[@class='permalink']",
    ),
    HELD_OUT: ("//body", "(//div[@class='nosearch'])[1]"),
}
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
BLOCKS = (
    *HEADINGS,
    *("p", "div", "pre", "br", "hr", "li", "ul", "ol", "dl", "dt", "dd", "blockquote"),
    *("table", "caption", "tr", "td", "th", "section", "aside", "nav", "center", "summary"),
)
RENDERER = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])


def words(text):
    return re.findall(r"\w+", text)


def spaced_tree(html):
    """A tree whose text has white space wherever a browser would break a line."""
    tree = lxml.html.document_fromstring(
        f"{html} <p>".encode(), lxml.html.HTMLParser(encoding="utf-8")
    )
    for element in tree.xpath("//head | //script | //style"):
        element.drop_tree()
    for element in tree.iter(*BLOCKS):
        if element.tag != "br":
            element.text = "\n" + (element.text or "")
        element.tail = "\n" + (element.tail or "")
    return tree


def code_lines(text):
    return [line.rstrip() for line in text.replace("\xa0", " ").splitlines() if line.strip()]


def has_code(lines, block):
    """Whether the block's lines follow each other, all moved sideways by the same margin."""
    for start, line in enumerate(lines):
        if line.endswith(block[0]):
            margin = " " * (len(line) - len(block[0]))
            if lines[start + 1 : start + len(block)] == [margin + rest for rest in block[1:]]:
                return True
    return False


def phrase(element):
    return f" {' '.join(words(element.text_content()))} "


@dataclass
class Score:
    found: Counter = field(default_factory=Counter)
    total: Counter = field(default_factory=Counter)

    def add(self, measure, found, total=1):
        self.found[measure] += found
        self.total[measure] += total

    def __getitem__(self, measure):
        return self.found[measure] / self.total[measure]

    def __str__(self):
        return ", ".join(f"{name} {self[name]:.2%} of {n}" for name, n in self.total.items() if n)


def score_page(score, html, output, format, labels):
    main_path, navigation_path = labels
    page = spaced_tree(html)
    all_words = Counter(words(page.text_content()))
    for element in page.xpath(navigation_path):
        element.drop_tree()
    if not page.xpath(main_path):
        return  # a redirect or a splash page, outside the site's template
    main = page.xpath(main_path)[0]

    rendered = spaced_tree(RENDERER.render(output)) if format == "markdown" else None
    text = output if rendered is None else rendered.text_content()
    wanted, got = Counter(words(main.text_content())), Counter(words(text))
    navigation = all_words - wanted
    score.add("words", (wanted & got).total(), wanted.total())
    score.add("navigation left", ((got - wanted) & navigation).total(), navigation.total())

    running_text = f" {' '.join(words(text))} "
    if rendered is None:
        code = code_lines(text)
        headings = {f" {' '.join(words(line))} " for line in re.split(r"\n\s*\n", text)}
    else:
        code = code_lines("\n".join(pre.text_content() for pre in rendered.iter("pre")))
        headings = set(map(phrase, rendered.iter(*HEADINGS)))
    for pre in main.iter("pre"):
        if block := code_lines(pre.text_content()):
            score.add("code blocks", has_code(code, block))
    for heading in map(phrase, main.iter(*HEADINGS)):
        if heading.strip():
            score.add("headings", heading in headings)
    for table in main.iter("table"):
        if rows := [row for row in map(phrase, table.iter("tr")) if row.strip()]:
            score.add("tables", all(row in running_text for row in rows))


def sample_pages(folder, count, seed=0):
    paths = sorted(path for path in folder.rglob("*.html") if not path.is_symlink())
    for path in random.Random(seed).sample(paths, min(count, len(paths))):
        body = path.read_bytes()
        declared = re.search(rb"charset=\"?([\w-]+)", body[:2000])
        yield body.decode(declared[1].decode() if declared else "utf-8", errors="replace")


def score_docs(pages, format, labels):
    """Shares kept. Code counts only with its indentation, a table only with every row whole."""
    extractor, score = Extractor(format=format), Score()
    for html in pages:
        score_page(score, html, extractor.extract(Document(html, URL)), format, labels)
    return score


def posing_as_article(html):
    """Some generators declare every page an article, which must not cost a manual its content."""
    return re.sub("(?i)</head>", '<meta property="og:type" content="article"></head>', html)


def _extraction(format):
    extractor = Extractor(format=format)
    return lambda html: extractor.extract(Document(html, URL))


def milliseconds_per_page(pages, extract):
    extract("<p>The first page pays for imports.</p>")
    start = time.process_time()
    for html in pages:
        extract(html)
    return (time.process_time() - start) * 1000 / len(pages)


def compare_speed(count, seed):
    """The same pages of WCXB for both, each parsing them itself."""
    if not (PUBLIC_DATA / "pagetypes").exists():
        print("WCXB: not installed")
        return
    pages = random.Random(seed).sample([page.html for page in labelled.wcxb_pages()], count)
    ours = milliseconds_per_page(pages, _extraction("text"))
    print(f"WCXB: {count} pages of {mean(map(len, pages)) / 1000:.0f} KB")
    print(f"  crawlproj   {ours:.2f} ms CPU")
    try:
        import trafilatura
    except ImportError:
        print("  trafilatura is not installed")
        return
    theirs = milliseconds_per_page(pages, trafilatura.extract)
    print(f"  trafilatura {theirs:.2f} ms CPU, {theirs / ours:.1f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int, default=800, help="sample size for each site")
    parser.add_argument("--seed", type=int, default=0, help="picks the sample")
    options = parser.parse_args()

    for package, labels in LABELS.items():
        pages = list(sample_pages(DEBIAN_DOCS[package], options.pages, options.seed))
        if not pages:
            print(f"{package}: not installed")
            continue
        print(f"{package}: {len(pages)} pages of {mean(map(len, pages)) / 1000:.0f} KB")
        for format in FORMATS:
            cost = milliseconds_per_page(pages, _extraction(format))
            print(f"  {format:8} {cost:.2f} ms CPU, {score_docs(pages, format, labels)}")
        score = score_docs(map(posing_as_article, pages), "text", labels)
        print(f"  text, if declared an article: {score}")

    compare_speed(options.pages // 4, options.seed)


if __name__ == "__main__":
    main()
