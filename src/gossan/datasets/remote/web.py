"""Files over HTTP and HTTPS.

fsspec's HTTP file system is not used, since its errors quote whole URLs, and it hides the headers of a download.
"""

import logging
import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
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
from gossan.datasets.remote.replies import CutShortError, FetchError, PassingError, Reply, refusal

logging.getLogger("urllib3").setLevel(logging.ERROR)  # below this it logs whole URLs


class Web:
    def __init__(self, url: Url) -> None:
        self._url = url
        self._session = requests.Session()
        retry = urllib3.Retry(
            total=replies.RETRIES,
            other=0,  # such as an untrusted certificate
            backoff_factor=replies.BACKOFF_SECONDS,
            status_forcelist=replies.PASSING_STATUSES,
            allowed_methods=("GET", "POST"),  # a POST here only asks a question
            raise_on_status=False,
            respect_retry_after_header=False,  # which may be hours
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
        with _in_our_words():
            response = self._session.get(address, headers=headers, stream=True, timeout=replies.TIMEOUT_SECONDS)
        with response:
            if response.status_code == 304:
                yield Reply(iter(()), held)
            elif response.status_code == 200:
                yield _reply(response, file)
            else:
                raise refusal(response.status_code)

    @contextmanager
    def ask(self, page: str, question: dict[str, Any], post: bool) -> Iterator[Reply]:
        """A service's answer, from the URL itself or from a page beneath it."""
        url = self._url
        path = f"{url.path.rstrip('/')}/{page}" if page else url.path
        address = f"{url.scheme}://{url.host}{path}?{url.query}"
        send = self._session.post if post else self._session.get  # which take a form, and a query
        with _in_our_words():
            response = send(address, question, stream=True, timeout=replies.TIMEOUT_SECONDS)
        with response:
            if response.status_code not in (200, 204):
                raise refusal(response.status_code)
            yield _reply(response, PurePosixPath(page))


def _reply(response: requests.Response, file: PurePosixPath) -> Reply:
    def chunks() -> Iterator[bytes]:
        with _in_our_words():  # some servers call a .gz file's own compression an encoding
            yield from response.raw.stream(CHUNK_BYTES, decode_content=file.suffix.lower() not in (".gz", ".tgz"))

    size = response.raw.length_remaining
    return Reply(chunks(), _version(response), size, size is not None or response.raw.chunked, _filename(response))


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
