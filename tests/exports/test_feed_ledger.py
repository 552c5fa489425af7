from unittest.mock import Mock

from crawlproj.exports import feed_ledger
from crawlproj.exports.feed_ledger import FeedLedger, Section
from crawlproj.store.files import STATE
from crawlproj.store.folder import JobFolder


def test_a_batch_is_found_without_a_search_for_its_namesakes(tmp_path, monkeypatch):
    (tmp_path / STATE).mkdir()
    ledger = FeedLedger(JobFolder(tmp_path))
    paths = [tmp_path / str(number) / "items.jsonl" for number in range(10)]
    for path in paths:
        path.parent.mkdir()
        path.write_text(f"{path.parent.name}\n")
        with path.open("rb") as file:
            ledger.add(Section.measure(path, file, 0))
    digest = Mock(wraps=feed_ledger._digest)
    monkeypatch.setattr(feed_ledger, "_digest", digest)
    for path in paths:
        with path.open("rb") as file:
            assert ledger.find(path, file) == (0, 2)
    assert digest.call_count == len(paths)
