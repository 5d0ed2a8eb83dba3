"""A report is one HTML file with its figures inside. All text that is given to it is escaped."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Waycairn: both papers reproduced</title>
<style>
body { max-width: 60em; margin: 2em auto; padding: 0 1em; font: 16px/1.5 system-ui, sans-serif; color: #1f2933 }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.2em 0.8em 0.2em 0; border-bottom: 1px solid #d9dde3; text-align: left; vertical-align: top }
figure { margin: 1.5em 0 } img { max-width: 100% } figcaption { color: #5b6773 }
</style>
"""


class HtmlReport:
    def __init__(self) -> None:
        self._parts = [_HEAD]

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(_tagged(f"h{level}", [text]))

    def text(self, paragraph: str) -> None:
        self._parts.append(_tagged("p", [paragraph]))

    def items(self, lines: Sequence[str]) -> None:
        self._parts.append(f"<ul>{_tagged('li', lines)}</ul>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        body = "".join(f"<tr>{_tagged('td', row)}</tr>" for row in rows)
        self._parts.append(f"<table><tr>{_tagged('th', header)}</tr>{body}</table>")

    def figure(self, figure: "Figure", caption: str) -> None:
        image = io.BytesIO()
        figure.savefig(image, format="png")
        source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
        self._parts.append(f'<figure><img src="{source}" alt="">{_tagged("figcaption", [caption])}</figure>')

    def html(self) -> str:
        return "\n".join(self._parts) + "\n</html>\n"


def _tagged(tag: str, texts: Iterable[object]) -> str:
    """Wrap each text in an element of its own."""
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for text in texts)
