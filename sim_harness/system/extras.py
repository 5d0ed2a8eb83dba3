"""The libraries of the extras are optional, since a board does without them."""

from collections.abc import Iterator
from contextlib import contextmanager

from node_daemon.protocol.errors import InputError


@contextmanager
def needs_extra(purpose: str, extra: str = "sim") -> Iterator[None]:
    """Wrap the import of an extra's library, so that the user is told how to install it if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs {error.name}; in a clone of Waycairn, run: pip install '.[{extra}]'"
        ) from error
