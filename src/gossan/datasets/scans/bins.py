"""Samples averaged into metres."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from gossan.datasets.units import DEEPEST
from gossan.store.arrays import CODEC

SLIVER = 1e-3  # metres; less than this of a bin is an error of rounding
PLACE_BYTES = 3 * 8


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
        """A line of JSON, the rows' places, and then their abundances. An archive opens thousands of these."""
        about = json.dumps([self.sensor, self.minerals, self.holes, len(self.metre)])
        places = np.array([self.hole, self.metre, self.length], "<f8").tobytes()
        file.write_bytes(f"{about}\n".encode() + places + CODEC.encode(np.ascontiguousarray(abundance, "<f4")))

    @classmethod
    def load(cls, file: Path) -> Bins:
        with file.open("rb") as stream:
            sensor, minerals, holes, rows = json.loads(stream.readline())
            hole, metre, length = np.frombuffer(stream.read(rows * PLACE_BYTES), "<f8").reshape(3, rows)
        return cls(sensor, minerals, holes, hole.astype(np.int64), metre.astype(np.int64), length.copy())

    def abundance(self, file: Path) -> np.ndarray:
        """Loaded apart, so that a whole archive can be laid out first."""
        shape = len(self.metre), len(self.minerals)
        if not self.minerals:  # all featureless, and Blosc cannot decode nothing
            return np.empty(shape, np.float32)
        packed = file.read_bytes().partition(b"\n")[2][shape[0] * PLACE_BYTES :]
        return np.frombuffer(CODEC.decode(packed), "<f4").reshape(shape)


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
