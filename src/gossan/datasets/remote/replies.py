"""What a server answers, whatever its protocol, and whether that is data."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath

from gossan.errors import InputError, TransientError

TIMEOUT_SECONDS = 60
RETRIES = 3  # of a request that gets no answer, or one of the PASSING_STATUSES
BACKOFF_SECONDS = 1  # urllib3 then pauses for 0, 2 and 4 s
PASSING_STATUSES = frozenset({408, 429, *range(500, 600)})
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
