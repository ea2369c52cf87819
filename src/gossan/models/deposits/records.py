"""Records of minerals and rocks as a sparse matrix, and the features that models read from them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

FIELDS = ("mineral", "rock", "age")
MINERAL, ROCK = FIELDS.index("mineral"), FIELDS.index("rock")
VIEWS = (*FIELDS, "mineral trait", "rock trait", "age trait")
MOST_FEATURES = 3000
FEW_DEPOSITS = 200  # among more, a term that is listed only once is an accident


class Term(NamedTuple):
    field: str
    name: str
    traits: tuple[str, ...] = ()  # its family and elements, or its group of rocks
    stem: str = ""  # the plain term that it is a kind of, if any
    common: bool = False  # found in barren rock too, so that it cannot stand for an ore
    recognised: bool = True
    ubiquitous: bool = False  # in most deposits, though only some compilers list it

    def features(self) -> list[tuple[str, str]]:
        return [(self.field, self.stem or self.name), *((f"{self.field} trait", trait) for trait in self.traits)]


@dataclass(frozen=True)
class Records:
    """Which terms each record lists. A term that is not listed is unknown, not absent."""

    listed: sparse.csr_array
    terms: Sequence[Term]

    @classmethod
    def of(cls, lists: Iterable[Iterable[Term]]) -> Records:
        rows = [set(each) for each in lists]
        terms = sorted(set().union(*rows))
        column = {term: n for n, term in enumerate(terms)}
        return cls(indicator([[column[term] for term in row] for row in rows], len(terms)), terms)

    @classmethod
    def stacked(cls, parts: Sequence[Records]) -> Records:
        return cls(sparse.vstack([part.listed for part in parts], "csr"), parts[0].terms)

    def __len__(self) -> int:
        return self.listed.shape[0]

    def __getitem__(self, rows: Any) -> Records:
        return Records(self.listed[rows[0] if isinstance(rows, tuple) else rows], self.terms)

    @property
    def shape(self) -> tuple[int, int]:
        return self.listed.shape

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.listed.indptr)

    @property
    def fields(self) -> np.ndarray:
        return np.array([FIELDS.index(term.field) for term in self.terms], int)

    def only(self, kept: np.ndarray) -> Records:
        """With only the terms of this mask listed."""
        listed = self.listed.copy()
        listed.data *= kept[listed.indices]
        listed.eliminate_zeros()
        return Records(listed, self.terms)

    def compact(self) -> Records:
        """Without the terms that no record lists. What is done term by term is then quick for a few records."""
        used, columns = np.unique(self.listed.indices, return_inverse=True)
        parts = self.listed.data, columns.astype(np.int32), self.listed.indptr
        return Records(sparse.csr_array(parts, (len(self), len(used))), [self.terms[n] for n in used])

    def distinct(self, labels: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The first of each set of equal records, in order, and every record's place among those."""
        tags = np.zeros(len(self), int) if labels is None else labels
        columns, starts = self.listed.sorted_indices().indices, self.listed.indptr.tolist()
        places: dict[tuple[int, bytes], int] = {}
        keys = zip(tags.tolist(), starts, starts[1:], strict=False)
        place = np.array([places.setdefault((tag, columns[a:b].tobytes()), len(places)) for tag, a, b in keys], int)
        return np.unique(place, return_index=True)[1], place

    def each_left_out(self) -> tuple[Records, np.ndarray]:
        """For every listed term in turn, its record without it; and which record that is."""
        owners = np.repeat(np.arange(len(self)), self.lengths)
        alone = sparse.csr_array(
            (self.listed.data, self.listed.indices, np.arange(len(owners) + 1)), (len(owners), self.shape[1])
        )
        return Records(self.listed[owners] - alone, self.terms), owners


@dataclass(frozen=True)
class Features:
    """The terms and traits that a model knows. A term that it never met still speaks through its traits."""

    views: np.ndarray  # indexes into VIEWS
    names: np.ndarray

    @classmethod
    def chosen(cls, records: Records, labels: np.ndarray, min_share: float = 0) -> Features:
        """Those that the deposits list. A mineral must be in `min_share` of the deposits of some type."""
        keys = sorted({(VIEWS.index(view), name) for term in records.terms for view, name in term.features()})
        every = cls(np.array([view for view, _ in keys], int), np.array([name for _, name in keys], str))
        members = np.eye(labels.max() + 1)[labels]
        counts = (every.counts(records) > 0).T @ members
        shares, is_mineral = (counts / members.sum(axis=0)).max(axis=1), every.views == MINERAL
        typical = shares >= min(min_share, shares[is_mineral].max(initial=0))  # the rule never leaves no mineral
        totals = counts.sum(axis=1) * (typical | ~is_mineral)
        wanted = np.count_nonzero(totals >= (2 if len(labels) > FEW_DEPOSITS else 1))
        kept = np.sort(np.argsort(-totals, kind="stable")[: np.clip(wanted, 1, MOST_FEATURES)])
        return cls(every.views[kept], every.names[kept])

    def __len__(self) -> int:
        return len(self.names)

    def projection(self, terms: Sequence[Term]) -> sparse.csr_array:
        keys = zip(self.views.tolist(), self.names.tolist(), strict=True)
        column = {(VIEWS[view], name): n for n, (view, name) in enumerate(keys)}
        return indicator([[column[key] for key in term.features() if key in column] for term in terms], len(self))

    def counts(self, records: Records) -> sparse.csr_array:
        """How many of each record's terms have each feature."""
        return (records.listed @ self.projection(records.terms)).sorted_indices()


def indicator(rows: Sequence[Sequence[int]], width: int) -> sparse.csr_array:
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    columns = np.fromiter((column for row in rows for column in sorted(row)), np.int32, starts[-1])
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), width))


def by_view(counts: sparse.csr_array, views: np.ndarray) -> np.ndarray:
    """For every stored entry, the sum of its row's entries in the same view."""
    totals = counts @ np.eye(len(VIEWS), dtype=np.float32)[views]
    return totals[np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)), views[counts.indices]]


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
