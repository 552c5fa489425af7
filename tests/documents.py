"""Small PDF and Office files, made from their text."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from xlsxwriter import Workbook

PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
SCAN = "q 612 0 0 792 0 0 cm /Scan Do Q "
"""A page's drawing commands for an image that fills it."""
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"
"""Trailer entries which say that a password is needed."""


def lines(*texts, size=11, top=700, invisible=False):
    """A page's drawing commands for lines of text."""
    shown = "".join(f"({text}) Tj 0 -{size + 3} Td " for text in texts)
    return f"BT {3 * invisible} Tr /F {size} Tf 72 {top} Td {shown}ET "


def pdf(*pages, info="", trailer=""):
    def stream(head, data):
        return f"<<{head}/Length {len(data)}>>stream\n{data}\nendstream"

    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    image = "/Subtype/Image/Width 8/Height 8/ColorSpace/DeviceGray/BitsPerComponent 8"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        f"<<{info}>>",
        stream(image, "x" * 64),
    ]
    for commands in pages:
        font = "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>"
        scan = "/XObject<</Scan 4 0 R>>" if SCAN in commands else ""
        page = f"/Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<<{font}{scan}>>"
        objects += [f"<<{page}/Contents {len(objects) + 2} 0 R>>", stream("", commands)]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    entries = f"/Size {len(objects) + 1}/Root 1 0 R/Info 3 0 R{trailer}"
    return f"{body}{table}trailer<<{entries}>>\nstartxref\n{len(body)}\n%%EOF".encode()


def archive(parts):
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as package:
        for name, text in parts.items():
            package.writestr(name, text)
    return file.getvalue()


def _relation(kind, target):
    return (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="r1" Type="{_RELATION}/{kind}" Target="{target}"/></Relationships>'
    )


def docx(*paragraphs, title=""):
    body = "".join(f"<p><r><t>{text}</t></r></p>" for text in paragraphs)
    namespace = f"{_SCHEMAS}/wordprocessingml/2006/main"
    return archive(
        {
            "_rels/.rels": _relation("officeDocument", "word/document.xml"),
            "word/document.xml": f'<document xmlns="{namespace}"><body>{body}</body></document>',
            "docProps/core.xml": '<core xmlns="http://purl.org/dc/elements/1.1/">'
            f"<title>{title}</title><creator>Ann Lee</creator></core>",
        }
    )


def pptx(title):
    spaces = (
        f'xmlns="{_SCHEMAS}/presentationml/2006/main" xmlns:r="{_RELATION}"'
        f' xmlns:a="{_SCHEMAS}/drawingml/2006/main"'
    )
    return archive(
        {
            "_rels/.rels": _relation("officeDocument", "ppt/presentation.xml"),
            "ppt/_rels/presentation.xml.rels": _relation("slide", "slides/slide1.xml"),
            "ppt/presentation.xml": f"<presentation {spaces}>"
            '<sldIdLst><sldId id="256" r:id="r1"/></sldIdLst></presentation>',
            "ppt/slides/slide1.xml": f"<sld {spaces}><cSld><spTree><sp>"
            '<nvSpPr><nvPr><ph type="title"/></nvPr></nvSpPr>'
            f"<txBody><a:p><a:r><a:t>{title}</a:t></a:r></a:p></txBody></sp></spTree></cSld></sld>",
        }
    )


def xlsx(*rows):
    file = BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()
