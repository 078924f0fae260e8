"""This module reads from a workbook's XML what fastexcel does not tell."""

import io
import re
import zipfile
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from vicinal.errors import InputError, quoted
from vicinal.files import open_archive, parsing
from vicinal.io.formats.xml_graphs import parse_xml
from vicinal.limits import check_dense
from vicinal.notes import Notes, count

_BYTES_PER_CELL = 32
_SHORT_SHEET_ROWS = 10_000
# These match references to cells, such as r="AB12345".
_LARGE_ROW_NUMBER = re.compile(rb"""r(?<!\wr)\s*+=\s*+["'][A-Za-z$]*+0*+(\d{5,18})""")
_COLUMN_LETTERS = re.compile(rb"""r(?<!\wr)\s*+=\s*+["']\$?([A-Za-z]{1,9})[A-Za-z$]*+\d""")
_REFERENCE = re.compile(rb'\sr="(\w+)"')
_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is|f)[\s>]")
_ERROR_CELL = re.compile(rb'<(?:\w+:)?c(\s[^<>]*?\bt="e"[^<>]*+)>')
_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c(\s[^<>]*+)>\s*+<(?:\w+:)?f\b[^<>]*+>(?:[^<]*+</(?:\w+:)?f>)?\s*+"
    rb"(?:<(?:\w+:)?v>([^<]*+))?"
)


class Sheet(NamedTuple):
    """This is a worksheet that holds at least one value."""

    name: str
    is_visible: bool
    xml: bytes


def filled_sheets(path: Path) -> list[Sheet]:
    """Return the worksheets that hold values, in the order of their tabs."""
    sheets = []
    with open_archive(path) as archive:
        links = _document(archive, "xl/_rels/workbook.xml.rels", path)
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        for entry in _document(archive, "xl/workbook.xml", path).iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in entry.items() if key.endswith("}id")), None)
            target = targets.pop(link, "").removeprefix("/").removeprefix("xl/")
            if "worksheets/" not in target:
                continue
            xml = _member(archive, f"xl/{target}", path)
            if _VALUE.search(xml):
                is_visible = entry.get("state", "visible") == "visible"
                sheets.append(Sheet(entry.get("name", ""), is_visible, xml))
    return sheets


def _member(archive: zipfile.ZipFile, name: str, path: Path) -> bytes:
    spellings = {each.lower().replace("\\", "/"): each for each in archive.namelist()}
    if name.lower() not in spellings:
        raise InputError(f"{path} is a zip file, but not a whole .xlsx workbook.")
    with parsing(path):
        return archive.read(spellings[name.lower()])


def _document(archive: zipfile.ZipFile, name: str, path: Path) -> Element:
    return parse_xml(io.BytesIO(_member(archive, name, path)), path)


def check_extent(sheet: Sheet, path: Path) -> None:
    """Refuse a sheet whose cells lie far apart, since fastexcel allocates all that is between."""
    rows = max(map(int, _LARGE_ROW_NUMBER.findall(sheet.xml)), default=_SHORT_SHEET_ROWS)
    columns = max(map(_column_number, set(_COLUMN_LETTERS.findall(sheet.xml))), default=1)
    # `check_dense` counts cells of 4 bytes.
    check_dense((rows * _BYTES_PER_CELL // 4, columns), str(path))


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def warn_of_lost_values(sheet: Sheet, path: Path, notes: Notes) -> None:
    """Name the cells that hold an error, or a formula whose result was never saved."""
    errors = _ERROR_CELL.findall(sheet.xml) if b't="e"' in sheet.xml else []
    if errors:
        notes.warn(f"{path}: read {_cells(errors)} as blank, for an error such as #N/A or #DIV/0!.")
    formulas = _FORMULA_CELL.findall(sheet.xml) if re.search(rb"[<:]f[\s>]", sheet.xml) else []
    remedy = "Recalculate the workbook in a spreadsheet program, and save it."
    # A formula that gives text may rightly give none.
    unsaved = [cell for cell, value in formulas if not value and b't="str"' not in cell]
    if unsaved:
        notes.warn(
            f"{path}: read {_cells(unsaved)} as blank, for a formula with no saved value. {remedy}"
        )
    elif formulas and all(value == b"0" for _, value in formulas):
        cells = _cells([cell for cell, _ in formulas])
        notes.warn(f"{path}: every formula, in {cells}, has 0 as its saved value. {remedy}")


def _cells(tags: list[bytes]) -> str:
    """Return a phrase such as "2 cells ('B2', 'B7')"."""
    references = [found[1].decode() for found in map(_REFERENCE.search, tags) if found]
    return count(len(tags), "cell") + (f" ({quoted(references)})" if references else "")
