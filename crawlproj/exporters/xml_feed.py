"""XML feeds that every parser reads, whatever a site puts into a title or a key."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl

from scrapy.exporters import XmlItemExporter

# XML 1.0 has no way to write these, not even as references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class XmlExporter(XmlItemExporter):
    """Scrapy's XML exporter, which writes any character and any key as it is, made well-formed."""

    def __init__(self, file: Any, **options: Any) -> None:
        super().__init__(file, **options)
        self.stream.reconfigure(write_through=False)
        self.xg = _Generator(self.stream, encoding=self.stream.encoding)


class _Generator(XMLGenerator):
    """A key that cannot be an element's name becomes `<field name="KEY">`."""

    def startElement(self, name: Any, attrs: AttributesImpl) -> None:
        if not _is_name(name):
            name, attrs = "field", AttributesImpl({"name": _allowed(str(name))})
        super().startElement(name, attrs)

    def endElement(self, name: Any) -> None:
        super().endElement(name if _is_name(name) else "field")

    def characters(self, content: str) -> None:
        super().characters(_allowed(content))


def _allowed(text: str) -> str:
    return _FORBIDDEN.sub("\N{REPLACEMENT CHARACTER}", text)


@lru_cache(maxsize=1024)
def _is_name(name: Any) -> bool:
    with suppress(ElementTree.ParseError, ValueError):
        return bool(ElementTree.fromstring(f"<{name}/>").tag == name)
    return False
