"""Values are written as cells of a CSV file that is safe to open in a spreadsheet."""

import json


def csv_cell(value: object) -> str:
    """Return text with a quote before it if a spreadsheet would run it as a formula, and other values as JSON."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else value
    if type(value) in (int, float):
        return repr(value)  # the same as JSON, and quicker
    return "" if value is None else json.dumps(value)
