import codecs
import html
import json
import re
import subprocess
import sys
from base64 import b64decode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.http import HtmlResponse

from crawlproj.content.charset import choose_encoding, decode, python_codec
from tests.content.western_sentences import SENTENCES
from tests.needs import ROOT, debian_docs, public_data

RUSSIAN = "Сегодня в городе открылась новая библиотека, и жители пришли посмотреть на книги."
JAPANESE = "今日は町に新しい図書館が開きました。たくさんの人が本を見に来ました。"
CHINESE = "今天城里新开了一家图书馆,很多居民都来看书,孩子们也非常高兴。"
KOREAN = "오늘 도시에 새로운 도서관이 문을 열었고 많은 사람들이 책을 보러 왔습니다."
GREEK = "Σήμερα άνοιξε μια νέα βιβλιοθήκη στην πόλη και οι κάτοικοι ήρθαν να δουν τα βιβλία."
POLISH = "Dziś w mieście otwarto nową bibliotekę, a mieszkańcy przyszli obejrzeć książki."
FRENCH = "Une bibliothèque a été inaugurée à Besançon, près de l’hôtel de ville."
LEGACY = [
    (RUSSIAN, "windows-1251"),
    (RUSSIAN, "koi8-r"),
    (RUSSIAN, "ibm866"),
    (JAPANESE, "shift_jis"),
    (JAPANESE, "euc-jp"),
    (JAPANESE, "iso-2022-jp"),
    (CHINESE, "gbk"),
    (KOREAN, "euc-kr"),
    (GREEK, "iso-8859-7"),
    (POLISH, "iso-8859-2"),
    (FRENCH, "windows-1252"),
]
each_legacy = pytest.mark.parametrize(("text", "encoding"), LEGACY, ids=[e for _, e in LEGACY])
DECLARATION = re.compile(rb"""(charset|encoding)\s*=\s*["']?[\w-]+["']?""", re.IGNORECASE)


def page(text, encoding, meta=None):
    declaration = f'<meta charset="{meta}">' if meta else ""
    return f"<html>{declaration}<title>{text}</title><p>Hello".encode(python_codec(encoding))


def header(label):
    return f"text/html; charset={label}" if label else "text/html"


def read(body, label=None):
    return decode(body, choose_encoding(body, header(label)))


def rows(name):
    return [json.loads(line) for line in public_data(name).read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16le"),
        (codecs.BOM_UTF16_BE, "utf-16be"),
    ],
)
def test_a_bom_beats_every_declaration_and_is_dropped(bom, encoding):
    body = bom + page(RUSSIAN, encoding, meta="koi8-r")
    assert choose_encoding(body, header("shift_jis")) == encoding
    assert decode(body, encoding).startswith(f'<html><meta charset="koi8-r"><title>{RUSSIAN}')


@pytest.mark.parametrize(
    ("content_type", "encoding"),
    [
        ("text/html; charset=ISO-8859-1", "windows-1252"),
        ("text/html;charset=us-ascii", "windows-1252"),
        ('text/html; Charset="GB2312"', "gbk"),
        ("text/html; charset='x-sjis'; x=y", "shift_jis"),
        ("text/html; charset=utf8", "utf-8"),
        ("text/html; charset=latin5", "windows-1254"),
        ("text/html; charset=nonsense", "koi8-r"),
        ("text/html; charset=\udcff", "koi8-r"),
        ("text/html; charset=iso-2022-kr", "koi8-r"),
        ("text/html; charset=", "koi8-r"),
        ("", "koi8-r"),
    ],
)
def test_the_header_is_read_as_browsers_read_it_and_goes_before_the_page(content_type, encoding):
    assert choose_encoding(b"<meta charset=koi8-r>plain", content_type) == encoding


def test_an_xml_declaration_counts():
    body = '<?xml version="1.0" encoding="ISO-8859-15"?><p>5 €</p>'.encode("iso8859-15")
    assert choose_encoding(body, "application/xml") == "iso-8859-15"


@pytest.mark.parametrize("body", [b"", b"plain", b"<meta", "é<meta".encode()])
def test_undeclared_utf8(body):
    assert choose_encoding(body, "text/html") == "utf-8"


@each_legacy
def test_a_right_declaration_stands(text, encoding):
    assert choose_encoding(page(text, encoding), header(encoding)) == encoding
    assert choose_encoding(page(text, encoding, meta=encoding), "") == encoding


@each_legacy
@pytest.mark.parametrize("label", [None, "utf-8", "utf-16"])
def test_legacy_bytes_are_detected_under_no_label_or_an_impossible_one(text, encoding, label):
    assert text in read(page(text, encoding), label)
    assert text in read(page(text, encoding, meta=label))


@each_legacy
def test_utf8_bytes_overturn_a_legacy_declaration(text, encoding):
    assert choose_encoding(page(text, "utf-8", meta=encoding), header(encoding)) == "utf-8"


@each_legacy
@pytest.mark.parametrize("wrong", ["utf-8", "iso-8859-1", "windows-1251", "shift_jis", "gbk"])
def test_of_two_declarations_the_right_one_wins(text, encoding, wrong):
    assert text in read(page(text, encoding, meta=encoding), wrong)
    assert text in read(page(text, encoding, meta=wrong), encoding)


@pytest.mark.parametrize(("text", "encoding"), LEGACY[:9], ids=[e for _, e in LEGACY[:9]])
@pytest.mark.parametrize("wrong", ["iso-8859-1", "windows-1251", "euc-jp"])
def test_another_script_overturns_a_lone_legacy_declaration(text, encoding, wrong):
    assert text in read(page(text, encoding), wrong)


def test_greek_capitals_are_not_taken_for_russian():
    body = page("ΟΙΚΟΝΟΜΙΑ ΚΑΙ ΝΑΥΤΙΛΙΑ : ΑΘΛΗΤΙΚΑ ΝΕΑ", "iso-8859-7")
    assert choose_encoding(body, header("iso-8859-7")) == "iso-8859-7"


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be"])
@pytest.mark.parametrize("label", [None, "utf-16", "utf-8"])
def test_utf16_without_a_bom(encoding, label):
    assert choose_encoding(page(RUSSIAN, encoding), header(label)) == encoding


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (RUSSIAN, "utf-8"),
        ("Café", "utf-8"),
        ("plain", "utf-8"),
        (JAPANESE, "shift_jis"),
        (KOREAN, "euc-kr"),
    ],
)
def test_a_few_bad_bytes_do_not_overturn_a_declaration(text, encoding):
    body = page(text, encoding) + b" \xff and \xfe\xff "
    assert choose_encoding(body, header(encoding)) == encoding
    assert text in decode(body, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "shift_jis", "euc-jp"])
def test_a_bad_byte_does_not_spoil_detection(encoding):
    body = page(JAPANESE * 3, encoding) + b"<p>\xff</p>"
    assert choose_encoding(body, "") == encoding


def test_text_far_into_a_large_page_is_found():
    body = b"<script>" + b"x = 1; " * 100_000 + page(RUSSIAN * 5000, "koi8-r")
    assert choose_encoding(body, header("utf-8")) == "koi8-r"


def test_decoding_is_the_browsers_and_not_pythons():
    assert decode(b"\x80\x81", "windows-1252") == "€\x81"
    assert decode(b"\xad\xa1", "euc-jp") == "①"
    assert decode(b"a\xffb", "utf-8") == "a\ufffdb"


@pytest.mark.parametrize("label", [None, "utf-8", "iso-8859-1"])
def test_short_western_pages(label):
    misread = [text for text in SENTENCES if text not in read(page(text, "windows-1252"), label)]
    if label == "utf-8":
        # A sign or two may be stray bytes, and the declaration stands. Accented words may not.
        misread = [text for text in misread if re.search("[À-ý]", text)]
    assert misread == []


def test_no_western_page_is_misread_that_scrapy_reads_right():
    manual = debian_docs("apache2-doc")
    texts = []
    for language in ("da", "de", "es", "fr", "pt-br"):
        files = [f for f in sorted((manual / language).rglob("*.html")) if not f.is_symlink()]
        for file in files[:12]:
            text = html.unescape(read(DECLARATION.sub(b"", file.read_bytes())))
            texts += [text, *[line for line in text.splitlines() if not line.isascii()][:25]]
    bodies = {text.encode("cp1252", "ignore") for text in texts}
    assert len(bodies) > 200
    misread = [
        body
        for body in bodies
        if read(body) != body.decode("cp1252") == HtmlResponse("http://a.test", body=body).text
    ]
    assert misread == []


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("добро пожаловать", "windows-1251"),
        ("Неверный тип", "ibm866"),
        ("ευχαριστώ πολύ", "iso-8859-7"),
        ("ברוכים הבאים", "windows-1255"),
        ("ありがとう", "shift_jis"),
        ("감사합니다", "euc-kr"),
        ("謝謝大家", "big5"),
        ("źdźbło i żółć", "iso-8859-2"),
    ],
)
def test_a_few_foreign_words_in_english_prose(words, encoding):
    prose = "The letter was found in the attic, among other papers of the family. " * 5
    assert words in read(page(f"{prose}It says {words} at the end. {prose}", encoding))


def test_a_sign_outside_words_does_not_make_a_page_eastern():
    text = "<a>\xa0Français\xa0</a>" + "<h2>Options <a>¶</a></h2><p>They are listed here." * 9
    assert choose_encoding(page(text, "windows-1252"), "") == "windows-1252"


def test_the_hosts_country_settles_what_the_bytes_leave_open():
    body = page("Nová cena: 50 Kč", "windows-1250")
    chosen = [choose_encoding(body, "", f"https://shop.{country}/") for country in ("cz", "fr")]
    assert [decode(b"K\xe8", encoding) for encoding in chosen] == ["Kč", "Kè"]


def test_public_documents_without_their_declarations():
    misread = []
    for row in rows("charsets.jsonl"):
        body = DECLARATION.sub(b"", public_data(row["file"]).read_bytes())
        if read(body) != decode(body, row["encoding"]):
            misread.append(row["file"])
    assert misread == []


def test_public_documents_keep_a_right_header():
    for row in rows("charsets.jsonl"):
        body = public_data(row["file"]).read_bytes()
        assert read(body, row["encoding"]) == decode(body, row["encoding"]), row["file"]


def test_public_declaration_cases():
    # windows-1252 is the suite's answer where it sees no declaration.
    declared = [row for row in rows("sniff.jsonl") if row["encoding"] != "windows-1252"]
    chosen = {row["id"]: choose_encoding(b64decode(row["body_b64"]), "") for row in declared}
    expected = {row["id"]: row["encoding"] for row in declared}
    # This page says EUC-JP, but its bytes are UTF-8.
    assert chosen == expected | {"test-yahoo-jp/0": "utf-8"}


def test_no_title_in_the_apache_manual_is_garbled():
    encodings = set()
    for file in {file.resolve() for file in debian_docs("apache2-doc").rglob("*.html")}:
        body = file.read_bytes()
        title = re.search(rb"<title>(.*?)</title>", body, re.DOTALL)
        declared = re.search(rb"charset=([\w-]+)", body)
        if title and declared:
            expected = title[1].decode(declared[1].decode())
            for label in (None, "utf-8", "iso-8859-1"):
                encoding = choose_encoding(body, header(label))
                assert decode(title[1], encoding) == expected, (file, label)
                encodings.add(encoding)
    assert {"utf-8", "euc-kr", "windows-1252"} <= encodings


@each_legacy
def test_scrapy_reads_the_same_text_with_the_python_codec(text, encoding):
    body = page(text, encoding, meta="utf-8")
    response = HtmlResponse("http://a.test", body=body, encoding=python_codec(encoding))
    assert response.text == decode(body, encoding)
    assert response.css("title::text").get() == text


def test_chardet_is_not_loaded_for_utf8():
    script = (
        "import sys; from crawlproj.content.charset import choose_encoding;"
        "print(choose_encoding('é'.encode(), ''), 'chardet' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert output.split() == ["utf-8", "False"]


FRAGMENTS = [b"<meta", b" charset=", b"<?xml", b" encoding=", b"koi8-r", b'"', b">", b"<!--", b" "]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=20)).map(b"".join),
    st.sampled_from([None, "utf-8", "utf-16", "latin1", "big5", "iso-2022-jp", "macintosh"]),
)
def test_any_bytes_get_an_encoding_that_scrapy_reads_alike(body, label):
    encoding = choose_encoding(body, header(label))
    response = HtmlResponse("http://a.test", body=body, encoding=python_codec(encoding))
    assert response.text == decode(body, encoding)
