"""Samples averaged into metres."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from gossan.store.arrays import CODEC

DEEPEST = 15_000  # metres; no hole is as long
SLIVER = 1e-3  # metres; less than this of a bin is an error of rounding


@dataclass(frozen=True, eq=False)
class Bins:
    """What one sensor saw in some metres of one file."""

    sensor: str
    minerals: list[str]
    holes: list[str]
    hole: np.ndarray  # each row's position in `holes`
    metre: np.ndarray
    length: np.ndarray  # of the core that was read in each row

    def save(self, file: Path, abundance: np.ndarray) -> None:
        np.savez(file, **vars(self))
        file.with_suffix(".blosc").write_bytes(CODEC.encode(np.ascontiguousarray(abundance, "<f4")))

    @classmethod
    def load(cls, file: Path) -> Bins:
        with np.load(file) as held:
            return cls(**{name: each.tolist() if name in _TEXT else each for name, each in held.items()})

    def abundance(self, file: Path) -> np.ndarray:
        """Kept apart, so that a whole archive can be laid out before any of it is loaded."""
        if not self.minerals:  # all featureless, and Blosc cannot decode nothing
            return np.empty((len(self.metre), 0), np.float32)
        values = np.frombuffer(CODEC.decode(file.with_suffix(".blosc").read_bytes()), "<f4")
        return values.reshape(len(self.metre), len(self.minerals))


_TEXT = ("sensor", "minerals", "holes")
Binned = tuple[Bins, np.ndarray]


def binned(sensor: str, minerals: list[str], samples: pl.DataFrame, values: np.ndarray | sparse.sparray) -> Binned:
    """The length-weighted mean of `values` in each metre. `samples` has `hole`, `top` and `base`, in any order."""
    holes = samples["hole"].unique(maintain_order=True)
    hole = samples["hole"].cast(pl.Enum(holes)).to_physical().to_numpy().astype(np.int64)
    sample, metre, length = _pieces(samples["top"].to_numpy(), samples["base"].to_numpy())
    places, row = np.unique(hole[sample] * DEEPEST + metre, return_inverse=True)
    total = np.bincount(row, length, len(places))
    shares = sparse.csr_array((length / total[row], (row, sample)), (len(places), len(samples)))
    means = shares @ values
    bins = Bins(sensor, minerals, holes.to_list(), *np.divmod(places, DEEPEST), total)
    return bins, means.astype(np.float32).toarray() if sparse.issparse(means) else means


def _pieces(top: np.ndarray, base: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Samples cut at each whole metre: the sample, metre and length of each piece. A point counts as a sliver."""
    first = np.floor(np.where(base > top, top + SLIVER, top)).astype(np.int64)
    counts = np.maximum(np.ceil(base - SLIVER).astype(np.int64) - first, 1)
    sample = np.repeat(np.arange(len(top)), counts)
    metre = first[sample] + np.arange(len(sample)) - (np.cumsum(counts) - counts)[sample]
    return sample, metre, np.maximum(np.minimum(base[sample], metre + 1) - np.maximum(top[sample], metre), SLIVER)
