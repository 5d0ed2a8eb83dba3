"""Values as cells of a CSV file that is safe to open in a spreadsheet."""

import json


def csv_cell(value: object) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets a quote. Other values are JSON."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else value
    if type(value) in (int, float):
        return repr(value)  # the same, and quicker
    return "" if value is None else json.dumps(value)
