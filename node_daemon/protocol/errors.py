"""All three programs share these errors. Each message is one line, fit to show to a user."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

_PATH_ERRORS = (FileNotFoundError, FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError)


class WaycairnError(Exception):
    """Something failed for a reason that the message names."""

    exit_status = 1


class InputError(WaycairnError, ValueError):
    """The user's file, option or argument is wrong."""

    exit_status = 2


class ProtocolError(WaycairnError):
    """A message cannot be honoured. `code` is what the refusal carries on the wire."""

    def __init__(self, code: str, reason: str, request_id: int | None = None) -> None:
        super().__init__(reason)
        self.code = code
        self.request_id = request_id


def printable(text: str) -> str:
    """Escape line breaks and terminal controls, so that foreign text stays text on one line."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def add_note(error: BaseException, note: str) -> None:
    """Add a line to the error's traceback, as `error.add_note` does from Python 3.11 on."""
    vars(error).setdefault("__notes__", []).append(note)
    if sys.version_info < (3, 11):  # it prints no notes, but it does print an error's cause
        remark = Exception(note)
        remark.__cause__ = error.__cause__ or error.__context__
        error.__cause__ = remark


def first_problem(error: ValidationError) -> str:
    """Return the first problem that pydantic found, as `field: reason`."""
    problem = error.errors(include_url=False)[0]
    field = ".".join(str(part)[:40] for part in problem["loc"])
    reason = problem["msg"].removeprefix("Value error, ")
    return printable(f"{field}: {reason}" if field else reason)


def message_and_status(error: WaycairnError | OSError) -> tuple[str, int]:
    """Return the line that a command prints for an error, and the command's exit status."""
    if isinstance(error, WaycairnError):
        return printable(str(error)), error.exit_status
    reason = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return printable(reason), InputError.exit_status


@contextmanager
def path_errors_as_input_errors() -> Iterator[None]:
    """Raise InputError for a path that is missing or forbidden: to a Python caller it is bad input like any other."""
    try:
        yield
    except _PATH_ERRORS as error:
        raise InputError(message_and_status(error)[0]) from error
