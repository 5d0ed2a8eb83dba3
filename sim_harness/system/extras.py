"""The libraries of the extras, which a board does without."""

from collections.abc import Iterator
from contextlib import contextmanager

from node_daemon.protocol.errors import InputError


@contextmanager
def needs(purpose: str, extra: str = "sim") -> Iterator[None]:
    """Round an import of one of them."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs {error.name}; in a clone of Waycairn, run: pip install '.[{extra}]'"
        ) from error
