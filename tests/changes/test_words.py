from collections import Counter

import pytest

from crawlproj.changes.words import chunks, extra_words, words


@pytest.mark.parametrize(
    ("page", "content"),
    [
        ("Home | Shop: tea, tea and cake.", "# Shop\n\n**tea** and [cake](/cake)."),
        ("a a a-b b", "a b b b"),
        ("東京の店 menu", "東京 店"),
        ("", "only here"),
    ],
)
def test_chunks_give_the_same_extra_words_as_whole_texts(page, content):
    expected = Counter(words(page)) - Counter(words(content))
    assert extra_words(chunks(page), chunks(content)) == expected
