"""What every table reader returns."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gossan.config.files import Rows
from gossan.datasets.names import clean_name, name_key
from gossan.datasets.numbers import NOTHING, AmbiguousNumberError, degrees, marks_shown, number, tidy
from gossan.errors import InputError, suggestion

ROW = "row"  # as a spreadsheet numbers them; features and Parquet records count from 1
OVERFLOW = "overflow"  # how many cells a row has beyond the last header
HEAD_ROWS = 500
BETWEEN = ";"  # the items of a cell that is a list
ANGLE_HEADER = re.compile(r"lon|lng|lat|^[xy]$")  # simplified


def key(position: int) -> str:
    """Batches name columns by position, since headers repeat, and can hold anything."""
    return f"c{position}"


def simplified(header: str) -> str:
    return re.sub(r"[\s_\-]+", "", name_key(tidy(header)))


def _between_semicolons(text: str) -> list[str]:
    return text.split(BETWEEN)


@dataclass(frozen=True)
class Table:
    file: Path
    settings: Rows
    headers: dict[str, str]  # by column key
    head: pl.DataFrame  # the first rows
    read: Callable[[list[str]], Iterator[pl.DataFrame]]  # batches of ROW and the columns with these keys
    notes: dict[str, str] | None = None  # what rows beneath the header say of each column, such as its unit
    methods: dict[str, str] = field(default_factory=dict)
    limits: dict[str, str] = field(default_factory=dict)  # of detection
    geometry: np.ndarray | None = None  # one shape per row
    geometry_column: str | None = None  # the key of the column that they were read from, if they were text
    crs: Any = None

    def find(self, *names: str) -> str | None:
        """The key of the first of these columns that the table has, whatever its case and spacing."""
        for name in names:
            exact = [key for key, header in self.headers.items() if header == name]
            keys = exact or [key for key, header in self.headers.items() if simplified(header) == simplified(name)]
            if len(keys) > 1:
                raise InputError(self.file, f"has {len(keys)} columns called '{name}'", "Rename all but one.")
            if keys:
                return keys[0]
        return None

    def column(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise InputError(self.file, f"has no column '{name}'", suggestion(name, self.headers.values()))

    def batches(self, keys: Iterable[str | None]) -> Iterator[pl.DataFrame]:
        return self.read(sorted({key for key in keys if key}))

    def numbers(self, cells: pl.Series) -> pl.Series:
        """A column as floats, with null for whatever is not a number."""
        values = self.plain_numbers(cells)
        odd = {text: self.number(text, cells.name) for text in cells.filter(values.is_null()).drop_nulls().unique()}
        return values.fill_null(cells.replace_strict(odd, default=None, return_dtype=pl.Float64)) if odd else values

    def plain_numbers(self, cells: pl.Series) -> pl.Series:
        """The cells that need no thought, quickly; the others are null."""
        if self._decimal_marks[cells.name] == ",":
            cells = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        values = cells.cast(pl.Float64, strict=False)
        return values.set(~values.is_finite().fill_null(True), None)

    def number(self, text: str, key: str) -> float | None:
        """The number in a cell. A percentage is the number shown, and a coordinate may have minutes and seconds."""
        try:
            value = number(tidy(text).removesuffix("%").rstrip(), self._decimal_marks[key])
        except AmbiguousNumberError as error:
            raise InputError(
                self.file,
                f"'{text}' in column '{self.headers[key]}' could have a decimal comma or a thousands separator",
                "Add decimal: ',' or decimal: '.' beside its path.",
            ) from error
        return degrees(tidy(text)) if value is None and key in self._coordinates else value

    def matches(
        self, cells: pl.Series, wanted: list[str], items: Callable[[str], Iterable[str]] = _between_semicolons
    ) -> pl.Series:
        """Which cells equal a wanted value, as a name or as a number, or have one among their `items`."""
        compared = clean_name if self.settings.match_case else name_key

        def forms(text: str, decimal: str | None) -> set[str | float | None]:
            return {compared(tidy(text)), number(tidy(text), decimal or ".")} - {None}

        accepted = {form for value in wanted for form in forms(value, ".")}
        decimal = self._decimal_marks[cells.name]
        hits = [
            text
            for text in cells.drop_nulls().unique()
            if any(forms(part, decimal) & accepted for part in {text, *items(text)})
        ]
        return cells.is_in(hits).fill_null("" in accepted)

    @cached_property
    def _coordinates(self) -> set[str]:
        stated = {simplified(name) for name in (self.settings.x, self.settings.y) if name}
        names = {key: simplified(header) for key, header in self.headers.items()}
        return {key for key, name in names.items() if name in stated or ANGLE_HEADER.search(name)}

    @cached_property
    def _decimal_marks(self) -> dict[str, str | None]:
        """Each column's decimal mark: the one stated, the one that it shows, or the one that the rest do."""
        if self.settings.decimal:
            return dict.fromkeys(self.headers, self.settings.decimal)
        shown = {key: marks_shown(self.head[key]) for key in self.headers}
        anywhere = set().union(*shown.values())
        return {key: min(marks) if len(marks := own or anywhere) == 1 else None for key, own in shown.items()}


def is_nothing(text: str) -> bool:
    return tidy(text).casefold() in NOTHING


def frame_table(file: Path, settings: Rows, headers: list[str], cells: pl.DataFrame, **more: Any) -> Table:
    """A table that is already in memory, as ROW and columns named by key."""
    named = {key(n): header for n, header in enumerate(headers)}
    return Table(file, settings, named, cells.head(HEAD_ROWS), lambda keys: iter([cells[[ROW, *keys]]]), **more)
