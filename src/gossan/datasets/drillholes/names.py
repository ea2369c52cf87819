"""Which collar or rock a name stands for, when tables and archives spell names in their own ways."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import polars as pl

from gossan.datasets.names import STRAY, name_key
from gossan.datasets.numbers import tidy

Spelling = Callable[[str], str]


def as_written(name: str) -> str:
    return name


def by_parts(name: str) -> str:
    """Runs of letters and of digits, so that dd_12 is DD-12, but DD1-2 is not. A spreadsheet's 7.0 or 7 is 007."""
    name = name_key(tidy(name))
    if number := re.fullmatch(r"0*(\d+?)(\.0)?", name):
        return number[1]
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\W_]+", " ", name))


def run_together(name: str) -> str:
    return by_parts(name).replace(" ", "")


def without_strays(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", STRAY.sub("", name)).split())


def one_spelling(names: pl.Series, key: Spelling = name_key) -> pl.Series:
    """Each name in the commonest of its spellings."""
    counts = names.drop_nulls().alias("name").value_counts().sort("count", "name", descending=[True, False])
    commonest: dict[str, str] = {}
    return names.replace({name: commonest.setdefault(key(name), name) for name in counts["name"]})


def called(name: str, known: Sequence[str]) -> list[str]:
    """The known names that a setting means: the one that is written so, or else all that are spelt like it."""
    return [name] if name in known else [each for each in known if name_key(each) == name_key(name)]


class Register:
    """Each collar's identifiers: its name first, then others, such as an archive's number for it."""

    def __init__(self, *identifiers: Sequence[str | None]) -> None:
        self._identifiers = identifiers
        self._index = cache(self._indexed)

    def rows(self, names: Iterable[str | None], spellings: Sequence[Spelling]) -> list[int | None]:
        """The collar of each name, by the first spelling that fits any. If that fits several, it is none of them."""
        tries = [(spelling, which) for spelling in spellings for which in range(len(self._identifiers))]

        @cache
        def row(name: str | None) -> int | None:
            for spelling, which in tries if name else ():
                if (spelt := spelling(str(name))) in (index := self._index(spelling, which)):
                    return index[spelt]
            return None

        return [row(name) for name in names]

    def _indexed(self, spelling: Spelling, which: int) -> dict[str, int | None]:
        index: dict[str, int | None] = {}
        for row, name in enumerate(self._identifiers[which]):
            if name and (spelt := spelling(name)):
                index[spelt] = None if spelt in index else row
        return index
