import os
import signal
from pathlib import Path

from tests.crawling import read_lines, wait_until
from tests.documents import DOCX, LOCK, PDF, SCAN, archive, docx, lines, pdf, pptx, xlsx
from tests.sites import Answer, page, tree

ANY = "application/octet-stream"


def served(body, content_type, **headers):
    return Answer(body, headers=headers, content_type=content_type)


def shelf(routes):
    return routes | {"/": page("Home", *routes)}


def test_documents_get_a_title_and_content_or_an_error(serve, crawl):
    named = {"Content-Disposition": 'attachment; filename="Prices.xlsx"'}
    elsewhere = serve()
    routes = {
        "/a.pdf": served(pdf(lines("The ferry runs."), info="/Title(Ferry)"), PDF),
        "/b.docx": served(docx("A letter."), DOCX),
        "/c.pptx": served(pptx("Plans"), ANY),
        "/get?id=4": served(xlsx(("Tea", 3)), ANY, **named),
        "/mislabelled": served(pdf(lines("Not a page")), "text/html"),
        "/page.pdf": page("A page"),
        "/bundle": served(archive({"a": "a"}), ANY),
        "/cut.docx": served(docx("A letter.")[:200], DOCX),
        "/locked.pdf": served(pdf(lines("Secret"), trailer=LOCK), PDF),
        "/scan.pdf": served(pdf(SCAN), PDF),
        "/huge.pdf": served(pdf(lines("x" * 60_000)), PDF),
        "/photo.png": served(b"\x89PNG", "image/png"),
    }
    site = serve(shelf(routes))
    hosted = {"FIRECRAWL_API_URL": elsewhere.url, "FIRECRAWL_API_KEY": "key"}
    result = crawl(site.url, documents="yes", DOWNLOAD_MAXSIZE=50_000, env=hosted)
    records = result.by_path
    assert records["/page.pdf"]["title"] == "A page"
    documents = {path: r for path, r in records.items() if r["links"] is None and r["title"]}
    assert {path: (r["title"], r["content"]) for path, r in documents.items()} == {
        "/a.pdf": ("Ferry", "The ferry runs."),
        "/b.docx": ("b", "A letter."),
        "/c.pptx": ("Plans", "Plans"),
        "/get?id=4": ("Prices", "Tea\t3"),
        "/mislabelled": ("Not a page", "Not a page"),
    }
    assert {path: record["error"] for path, record in records.items() if record["error"]} == {
        "/cut.docx": "document",
        "/locked.pdf": "encrypted",
        "/scan.pdf": "no_text",
        "/huge.pdf": "too_large",
    }
    assert result.skipped == {f"{site.url}photo.png": "asset"}
    assert elsewhere.log == []


def test_a_corpus_holds_its_documents(serve, crawl, tmp_path):
    site = serve(shelf({"/prices.xlsx": served(xlsx(("Tea", "Jam"), (3, 4)), ANY)}))
    crawl.command("corpus", site.url, "out", "-s", "DOWNLOAD_DELAY=0")
    _, entry = read_lines(tmp_path / "out" / "index.jsonl")
    assert (tmp_path / "out" / entry["file"]).read_text().endswith("| 3 | 4 |\n")


def readers_of(pid):
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for listing in listings for child in listing.read_text().split()]


def test_pages_go_on_while_a_document_is_being_read(serve, crawl):
    site = serve(tree(20) | {"/a.docx": served(docx("A letter."), DOCX)})
    site.routes["/"] = page("Home", "/a.docx", *(f"/{n}" for n in range(1, 6)))
    running = crawl.start(site.url, documents="yes", DOWNLOAD_DELAY=0.05)
    wait_until(lambda: readers_of(running.process.pid))
    (reader,) = readers_of(running.process.pid)
    os.kill(reader, signal.SIGSTOP)
    try:
        wait_until(lambda: len(site.paths()) == 21, seconds=30)
    finally:
        os.kill(reader, signal.SIGCONT)
    assert running.finish().by_path["/a.docx"]["content"] == "A letter."
