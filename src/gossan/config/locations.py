"""A `path`, with any credentials in it set apart as the project file is read, so that nothing later can show them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

SCHEMES = ("http", "https", "s3")
# Passwords are often pasted unescaped, so one may hold any of "/?#@".
ORIGIN = re.compile(
    r"(?P<scheme>\w[\w+]+)://(?:(?P<login>[^/?#]*|[^/?#:\[]*:(?!\d+(?:[/?#]|$)).*?)@)?"
    r"(?P<host>(?:[\w.-]+|\[[\w:.]+\])(?::\d+)?)(?P<rest>[/?#].*)?"
)


@dataclass(frozen=True)
class Url:
    scheme: str
    host: str
    path: str
    member: str  # after "#": what to take from an archive
    login: tuple[str, str] | None = field(repr=False)
    query: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Url:
        if not (parts := ORIGIN.fullmatch(text)) or parts["scheme"].lower() not in SCHEMES:
            raise ValueError("is not a URL that can be fetched. Write it as https://HOST/FILE or s3://BUCKET/KEY")
        scheme, path, query, member = parts["scheme"].lower(), parts["rest"] or "", "", ""
        if scheme != "s3":
            path, _, member = path.partition("#")
            path, _, query = path.partition("?")
        elif re.search(r"\?[\w-]+=", path):
            raise ValueError("is an s3:// path with a query. Remove the query, or give the signed https:// link")
        user, _, password = (parts["login"] or "").partition(":")
        login = (unquote(user), unquote(password)) if parts["login"] else None
        return cls(scheme, parts["host"], path, "" if "=" in member else member, login, query)

    def __str__(self) -> str:
        """Without the login or any of the query, since nobody can tell which of its values are secret."""
        return f"{self.scheme}://{self.host}{self.path}" + (f"#{self.member}" if self.member else "")


class Location(str):
    """Text that is safe to show and to publish. A remote path keeps the rest of its address in `url`."""

    url: Url | None = None


def locate(text: str) -> Location:
    if not re.search(r"\w\w://|^\s*(https?|s3):", text, re.IGNORECASE):  # a mistyped URL holds secrets too
        return Location(text)
    url = Url.parse(text.strip())
    location = Location(url)
    location.url = url
    return location
