"""The failures that a user can act on. Each is shown as one message, without a traceback."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

PASSING_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ECONNRESET)


class GossanError(Exception):
    exit_status = 2


class InputError(GossanError):
    """The project file or an input cannot be used."""

    def __init__(self, file: object, cause: str, remedy: str) -> None:
        super().__init__(file, cause, remedy)

    def __str__(self) -> str:
        return "{}: {}. {}".format(*self.args)


class TransientError(InputError):
    """A fault that may pass, so that a scheduled run tries again: the network, a changing source, a full disk."""

    retried = False  # whether the task that met it has had its further tries


class UnsettledError(TransientError):
    """An input changed while a run was reading it."""

    def __init__(self, file: object, cause: str = "changed while it was being read", *_: str) -> None:
        super().__init__(file, cause, "Run again once it is complete.")


class GateError(GossanError):
    """A quality gate failed."""

    exit_status = 1


def kind_of(error: Exception) -> type[InputError]:
    """The class that reports a library's or the system's error."""
    return TransientError if isinstance(error, OSError) and error.errno in PASSING_ERRNOS else InputError


@contextmanager
def as_input_error(file: object, remedy: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into an `InputError`."""
    try:
        yield
    except errors as error:
        complaint = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise kind_of(error)(file, f"cannot be read ({complaint[:300]})", remedy) from error


@contextmanager
def disk_faults(output: object) -> Iterator[None]:
    """Report the system's refusal to write as an `InputError`."""
    try:
        yield
    except OSError as error:
        cause = f"cannot be used ({error.strerror or error})"
        raise kind_of(error)(error.filename or output, cause, "Check the disk's space and permissions.") from error


def listing(names: Iterable[object], most: int = 12) -> str:
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def suggestion(word: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name."""
    choices = {name.casefold(): name for name in known}
    if nearest := get_close_matches(word.casefold(), choices, n=1):
        return f"Did you mean '{choices[nearest[0]]}'?"
    return f"Use one of: {listing(choices.values(), 20)}."
