"""A wait whose length is roughly known is shown as a bar, where somebody is watching."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from node_daemon.protocol.errors import printable

_FULLEST = 0.95  # until the wait is really over


@contextmanager
def showing_wait(words: str, expected_s: float) -> Iterator[None]:
    """Show the words, a bar and the seconds so far, in a terminal or a notebook, while the block runs."""
    console, began_s = Console(stderr=True), time.monotonic()

    def line() -> Table:
        waited_s = time.monotonic() - began_s
        bar = ProgressBar(1, min(waited_s / expected_s, _FULLEST), width=24)
        grid = Table.grid(padding=(0, 1))
        grid.add_row(Text(printable(words)), bar, Text(f"{waited_s:.0f} s of about {expected_s:.0f}"))
        return grid

    if console.is_terminal and not console.is_jupyter:
        with Live(console=console, get_renderable=line, transient=True, redirect_stdout=False):
            yield
        return
    if console.is_jupyter:  # which can redraw a line only with widgets
        console.print(Text(printable(f"{words}: about {expected_s:.0f} s")))
    yield
