"""The same rows, written in each format that evolvd reads."""

import io
import json
import zipfile
from xml.sax.saxutils import escape


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def to_zstd(plain):
    """One frame with one raw block, after RFC 8878; the unit tests have compressed ones."""
    frame = b"\x28\xb5\x2f\xfd\xa0" + len(plain).to_bytes(4, "little")
    return frame + (len(plain) << 3 | 1).to_bytes(3, "little") + plain


def to_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def to_arff(rows):
    lines = ["@relation rows"]
    for name, first in rows[0].items():
        values = ",".join(sorted({str(row[name]) for row in rows}))
        lines.append(
            f"@attribute {name} " + (f"{{{values}}}" if isinstance(first, str) else "real")
        )
    lines += ["@data", *(",".join(map(str, row.values())) for row in rows)]
    return "\n".join(lines).encode()


def to_libsvm(rows):
    """For rows whose keys are label, f1, f2 and so on."""
    lines = [
        [str(row["label"])] + [f"{k[1:]}:{v}" for k, v in row.items() if k != "label" and v != 0]
        for row in rows
    ]
    return "".join(" ".join(line) + "\n" for line in lines).encode()


def cell(value):
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f"<c><v>{value!r}</v></c>"


def workbook(sheet_rows, strings="", styles="", settings="", prologue=""):
    """A workbook of one sheet, from the XML of its parts."""
    kinds = {"worksheet": "sheet", "sharedStrings": "strings", "styles": "styles"}
    sheet = f"<x:sheetData>{sheet_rows}</x:sheetData>"
    link = '<Relationship Id="{0}" Type="relationships/{0}" Target="{1}.xml"/>'.format
    return zipped(
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": link("officeDocument", "/book/main"),
            "book/_rels/main.xml.rels": f"<a>{''.join(map(link, kinds, kinds.values()))}</a>",
            "book/main.xml": f'<a xmlns:r="r">{settings}<sheet name="Data" r:id="worksheet"/></a>',
            "book/sheet.xml": f'{prologue}<a xmlns:x="x">{sheet}</a>',
            "book/strings.xml": f"<sst>{strings}</sst>",
            "book/styles.xml": f"<styleSheet>{styles}</styleSheet>",
        }
    )


def to_xlsx(rows):
    lines = [list(rows[0]), *(row.values() for row in rows)]
    return workbook("".join(f"<row>{''.join(map(cell, line))}</row>" for line in lines))
