"""Files over HTTP and HTTPS.

fsspec's HTTP file system is not used, since its errors quote whole URLs, and it hides the headers of a download.
"""

import logging
import mimetypes
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth

import gossan
from gossan.config.files import Url
from gossan.datasets.download_cache import CHUNK_BYTES
from gossan.datasets.remote import replies
from gossan.datasets.remote.replies import CutShortError, Deadline, FetchError, PassingError, Reply, SlowError, refusal

logging.getLogger("urllib3").setLevel(logging.ERROR)  # below this it logs whole URLs


class _QuickRetry(urllib3.Retry):
    """Leaves `Retry-After` to `Web`. urllib3 would wait for hours or, given a limit, ask again too soon."""

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        return not has_retry_after and super().is_retry(method, status_code)


class Web:
    def __init__(self, url: Url, deadline_seconds: float) -> None:
        self._url = url
        self._deadline_seconds = deadline_seconds
        self._not_before = 0.0  # as the server asked. It binds every thread's requests
        self._session = requests.Session()
        retry = _QuickRetry(
            total=replies.RETRIES,
            other=0,  # such as an untrusted certificate
            backoff_factor=replies.BACKOFF_SECONDS,
            status_forcelist=replies.PASSING_STATUSES,
            allowed_methods=("GET", "POST"),  # a POST here only asks a question
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry))
        if url.login:
            self._session.auth = HTTPBasicAuth(*(part.encode() for part in url.login))
        self._session.headers.update({"Accept-Encoding": "identity", "User-Agent": f"gossan/{gossan.__version__}"})

    def close(self) -> None:
        self._session.close()

    @contextmanager
    def open(self, file: PurePosixPath, held: str) -> Iterator[Reply]:
        url = self._url
        as_typed = PurePosixPath(unquote(url.path).lstrip("/")) == file  # a signature covers the exact spelling
        address = f"{url.scheme}://{url.host}{url.path if as_typed else quote(f'/{file}')}?{url.query}"
        headers = {"If-None-Match": held} if held.endswith('"') else {}
        with self._response(partial(self._session.get, address, headers=headers)) as (response, deadline):
            if response.status_code == 304:
                yield Reply(iter(()), held)
            elif response.status_code == 200:
                yield _reply(response, file, deadline)
            else:
                raise refusal(response.status_code)

    @contextmanager
    def ask(self, page: str, question: dict[str, Any], post: bool) -> Iterator[Reply]:
        """A service's answer, from the URL itself or from a page beneath it."""
        url = self._url
        path = f"{url.path.rstrip('/')}/{page}" if page else url.path
        address = f"{url.scheme}://{url.host}{path}?{url.query}"
        send = self._session.post if post else self._session.get  # which take a form, and a query
        with self._response(partial(send, address, question)) as (response, deadline):
            if response.status_code not in (200, 204):
                raise refusal(response.status_code)
            yield _reply(response, PurePosixPath(page), deadline)

    @contextmanager
    def _response(self, send: Callable[..., requests.Response]) -> Iterator[tuple[requests.Response, Deadline]]:
        for _ in range(1 + replies.RETRIES):
            if (pause := self._not_before - time.monotonic()) > self._deadline_seconds:
                raise SlowError(f"the server asks not to be called for {pause / 60:,.0f} minutes")
            time.sleep(max(pause, 0))
            deadline = Deadline(self._deadline_seconds)
            with _in_our_words():
                response = deadline.wait_for(partial(send, stream=True, timeout=replies.TIMEOUT_SECONDS))
            with response:
                if (asked := _retry_after(response)) is not None:
                    self._not_before = time.monotonic() + asked
                    continue
                try:
                    yield response, deadline
                finally:
                    if deadline.passed:  # closing would wait for the read that was left behind
                        with suppress(OSError, RuntimeError, ValueError):
                            response.raw.shutdown()
                return
        raise SlowError(f"the server is busy: it answered {response.status_code} after every wait that it asked for")


def _retry_after(response: requests.Response) -> float | None:
    """The seconds that a busy server asks for, whether as a number or as a date."""
    if response.status_code in replies.PASSING_STATUSES and (header := response.headers.get("Retry-After")):
        with suppress(urllib3.exceptions.InvalidHeader):
            return urllib3.Retry().parse_retry_after(header)
    return None


def _reply(response: requests.Response, file: PurePosixPath, deadline: Deadline) -> Reply:
    def chunks() -> Iterator[bytes]:
        with _in_our_words():  # some servers call a .gz file's own compression an encoding
            yield from response.raw.stream(CHUNK_BYTES, decode_content=file.suffix.lower() not in (".gz", ".tgz"))

    size = response.raw.length_remaining
    framed = size is not None or response.raw.chunked
    return Reply(deadline.stream(chunks()), _version(response), size, framed, _filename(response))


def _version(response: requests.Response) -> str:
    headers = response.headers
    if etag := headers.get("ETag"):
        return etag
    modified = parsedate_tz(headers.get("Last-Modified", ""))
    now = parsedate_tz(headers.get("Date", ""))
    if modified and now and mktime_tz(now) - mktime_tz(modified) > 1:  # or it could change again within the second
        return f"{headers['Last-Modified']} {headers.get('Content-Length')}"
    return ""


def _filename(response: requests.Response) -> str:
    """What a browser would save the file as."""
    message = Message()
    for header in ("Content-Disposition", "Content-Type"):
        message[header] = response.headers.get(header, "")
    landed = PurePosixPath(unquote(response.url.partition("?")[0]))
    by_type = f"download{mimetypes.guess_extension(message.get_content_type()) or ''}"
    name = message.get_filename() or (landed.name if replies.names_a_file(landed) else by_type)
    return PurePosixPath(name.replace("\\", "/")).name.lstrip(".") or by_type


@contextmanager
def _in_our_words() -> Iterator[None]:
    try:
        yield
    except requests.exceptions.SSLError:
        error = FetchError("the secure connection failed, or the server's certificate is not trusted")
        error.remedy = "If your organisation signs its own certificates, set REQUESTS_CA_BUNDLE to its CA file."
        raise error from None
    except (requests.ConnectionError, requests.Timeout, urllib3.exceptions.TimeoutError):
        raise PassingError(f"the server cannot be reached, or was silent for {replies.TIMEOUT_SECONDS} s") from None
    except urllib3.exceptions.HTTPError:
        raise CutShortError from None
    except (OSError, ValueError) as error:
        raise FetchError(type(error).__name__) from None
