"""What a server answers, whatever its protocol, and whether that is data."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TypeVar

from gossan.errors import InputError, TransientError

TIMEOUT_SECONDS = 60
RETRIES = 3  # of a request that gets no answer, or one of the PASSING_STATUSES
BACKOFF_SECONDS = 1  # urllib3 then pauses for 0, 2 and 4 s
PASSING_STATUSES = frozenset({408, 429, *range(500, 600)})
STRETCH_BYTES = 10_000_000  # that must come within each deadline
Result = TypeVar("Result")
SERVICES = ("", ".ashx", ".asp", ".aspx", ".cgi", ".do", ".htm", ".html", ".jsp", ".php")
PROLOGUE = rb"(?:\xef\xbb\xbf|\s|<\?xml[^>]*>|<!--.*?-->)*+"
ERROR_PAGE = re.compile(
    PROLOGUE
    + rb"(?:<(?:!doctype\s+html|html|head|body|title|meta|script|h1|div|br|p|error|[\w:]*exceptionreport)[\s/>]"
    rb'|\{\s*"error"\s*:)',
    re.IGNORECASE | re.DOTALL,
)


class FetchError(Exception):
    """Holds words of our own, since a library's would quote the URL with its credentials."""

    remedy = "Check the address."


class PassingError(FetchError):
    """Another attempt may succeed."""

    remedy = "Check the network and the server, then run again."


class CutShortError(PassingError):
    def __str__(self) -> str:
        return "the download was cut short or damaged"


class SlowError(FetchError):
    """The server drips, or asks for a long wait. Another attempt soon would only keep the run waiting."""

    remedy = "Run again later, or raise 'deadlines.download_minutes'."


class MissingError(FetchError):
    """There is no such file."""


class DeniedError(FetchError):
    """Also what many servers say of a file that does not exist."""

    remedy = "Check the address and the credentials. A signed link may have expired."


class PageError(FetchError):
    """A page was sent in place of the file."""

    remedy = "Give the direct link to the file, and check in a browser that it needs no sign-in."


@dataclass(frozen=True)
class Reply:
    chunks: Iterator[bytes]
    version: str  # changes whenever the content does; empty if the server cannot tell
    size: int | None = None
    framed: bool = True  # whether a broken connection can be told from the end of the file
    filename: str = ""


class Deadline:
    """A socket's timeout starts afresh with each byte, so it never ends a reply that drips. This does."""

    def __init__(self, seconds: float) -> None:
        self.passed = False
        self._seconds = seconds
        self._left = seconds

    def wait_for(self, read: Callable[[], Result]) -> Result:
        """The read has a thread of its own, which is left behind if the deadline passes."""
        outcome: Future[Result] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(read())
            except Exception as error:
                outcome.set_exception(error)

        start = time.monotonic()
        threading.Thread(target=attempt, daemon=True).start()
        if not wait([outcome], self._left).done:
            self.passed = True
            raise SlowError(f"the server sent less than {STRETCH_BYTES / 1e6:g} MB in {self._seconds / 60:g} minutes")
        self._left -= time.monotonic() - start
        return outcome.result()

    def stream(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        while (chunk := self.wait_for(lambda: next(chunks, None))) is not None:
            size += len(chunk)
            if size >= STRETCH_BYTES:
                size = 0
                self._left = self._seconds
            yield chunk


@contextmanager
def in_words(name: str) -> Iterator[None]:
    """Report a failed fetch to the user."""
    try:
        yield
    except FetchError as error:
        kind = TransientError if isinstance(error, PassingError) else InputError
        raise kind(name, f"cannot be fetched ({error})", error.remedy) from None


def names_a_file(path: PurePosixPath) -> bool:
    """Whether a URL's path says what it holds, as that of a download service does not."""
    return path.suffix.lower() not in SERVICES and not path.suffix[1:].isdigit()


def refusal(status: int) -> FetchError:
    if status in PASSING_STATUSES:
        return PassingError(f"the server answered {status}")
    kinds = {401: DeniedError, 403: DeniedError, 404: MissingError, 410: MissingError}
    return kinds.get(status, FetchError)(f"the server answered {status}")


def checked(reply: Reply, may_be_empty: bool) -> Iterator[bytes]:
    """A reply's content, unless it is an error page."""
    start = b""
    for chunk in reply.chunks:
        if len(start := start + chunk) >= 4096:
            break
    if ERROR_PAGE.match(start[:65536]):
        raise PageError("the server sent a web page or an error report, not data")
    if not (start or may_be_empty):
        raise PassingError("the server sent nothing")
    yield start
    yield from reply.chunks
