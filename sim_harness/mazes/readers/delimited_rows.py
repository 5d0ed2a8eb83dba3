"""This module splits lines of text into the rows of a table, as a spreadsheet would."""

import csv
from unicodedata import normalize

from node_daemon.protocol.errors import InputError

Row = tuple[int, list[str]]  # its line's number, and its fields


def split_rows(lines: list[str]) -> list[Row]:
    """Split by whichever of semicolon, tab and comma most lines hold, or else by spaces. Empty rows are left out."""
    written = [line.strip() for line in lines if line.strip()]
    common = (each for each in ";\t," if 2 * sum(each in line for line in written) > len(written))
    stripped = (line.strip(" ") + "\n" for line in lines)
    table = csv.reader(stripped, delimiter=next(common, " "), skipinitialspace=True, strict=True)
    rows = []
    number = 1
    try:
        for fields in table:
            cells = [normalize("NFC", field.strip()) for field in fields]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((number, cells))
            number = table.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {number}: its quotes are not paired") from error
    return rows
