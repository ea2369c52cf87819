"""Questions to a web service that reports its errors as pages, with a status of success."""

from collections.abc import Callable
from typing import Any, TypeVar

from gossan.config.files import Url
from gossan.datasets.remote.replies import CutShortError, FetchError, PageError, Reply, checked
from gossan.datasets.remote.web import Web

LONGEST_BYTES = 1 << 28
Result = TypeVar("Result")


class ReplyError(FetchError):
    """A reply is empty or makes no sense."""


class Service:
    def __init__(self, url: Url, deadline_seconds: float) -> None:
        self.name = str(url).rstrip("/")
        self._web = Web(url, deadline_seconds)

    def close(self) -> None:
        self._web.close()

    def ask(self, page: str, question: dict[str, Any], parse: Callable[[bytes], Result], post: bool = False) -> Result:
        """The parsed reply. A bad one is asked for just once more: most are lasting, and every run meets them."""
        try:
            return parse(self._fetch(page, question, post))
        except (CutShortError, PageError, ReplyError):
            return parse(self._fetch(page, question, post))

    def _fetch(self, page: str, question: dict[str, Any], post: bool) -> bytes:
        with self._web.ask(page, question, post) as reply:
            content = _whole(reply)
        if not reply.framed:  # a reply with no stated end is whole only if a second one is as long
            with self._web.ask(page, question, post) as again:
                if len(_whole(again)) != len(content):
                    raise CutShortError
        return b"" if content.strip() in (b"", b"[]", b"null") else content


def _whole(reply: Reply) -> bytes:
    content = bytearray()
    for chunk in checked(reply, may_be_empty=True):
        content += chunk
        if len(content) > LONGEST_BYTES:
            raise FetchError(f"the reply is longer than {LONGEST_BYTES >> 20} MB")
    return bytes(content)
