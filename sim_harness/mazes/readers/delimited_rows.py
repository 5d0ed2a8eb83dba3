"""Lines of text as the rows of a table."""

import csv
from unicodedata import normalize

from node_daemon.protocol.errors import InputError

Row = tuple[int, list[str]]  # its line's number, and its fields


def split_rows(lines: list[str]) -> list[Row]:
    """Split by whichever of semicolon, tab and comma most lines hold, or else by spaces. Empty rows are left out."""
    written = [line for line in lines if line.strip()]
    delimiter = next(
        (each for each in ";\t," if 2 * sum(each in line.strip() for line in written) > len(written)), " "
    )
    table = csv.reader(
        (line.strip(" ") + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows: list[Row] = []
    done = 0
    try:
        for fields in table:
            cells = [normalize("NFC", field.strip()) for field in fields]
            while cells and not cells[-1]:
                cells.pop()
            rows += [(done + 1, cells)] if cells else []
            done = table.line_num
    except csv.Error as error:
        raise InputError(f"line {done + 1}: its quotes are not paired") from error
    return rows
