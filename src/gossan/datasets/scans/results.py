"""What the names in a mineral log stand for, and its samples averaged into metres.

TSG keeps its unmixing results as up to three minerals in each sample, with their weights.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from gossan.datasets import packaged
from gossan.datasets.notation import DEEPEST, tidy
from gossan.store.arrays import CODEC

VOCABULARY = packaged("scans/vocabulary.yaml")
SHORTEST_ABBREVIATION = 5  # as in Amorph and Hornbl

SLIVER = 1e-3  # metres; less than this of a bin is an error of rounding
PLACE_BYTES = 3 * 8

# System results only: operators' edits are made knowing the assays, and differ from one operator to the next.
ALGORITHMS = {"SWIR": ("sTSAS",), "TIR": ("sjCLST", "sTSAT")}
SLOTS = (1, 2, 3)
MASK = "Final Mask"
MASKED = ("0", "0.0", "0,0", "off", "false", "no")  # as exports write it


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", tidy(name).casefold())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


GROUPS = {plain(group): group for group in VOCABULARY["groups"]}
SPECIES = {plain(name): group for group, members in VOCABULARY["groups"].items() for name in members}
FEATURELESS = frozenset(map(plain, VOCABULARY["featureless"]))
FOREIGN = frozenset(map(plain, VOCABULARY["foreign"]))
KNOWN = frozenset({*GROUPS, *SPECIES, *VOCABULARY["mineral_words"]})


def is_rock(name: str) -> bool:
    return plain(name) not in FOREIGN


def is_mineral(name: str) -> bool:
    """Whether a result names a mineral, as against featureless rock or a piece of the tray."""
    return is_rock(name) and plain(name) not in FEATURELESS


def group_of(name: str) -> str:
    """A mineral of no known group stands for itself."""
    return SPECIES.get(plain(name)) or GROUPS.get(plain(name), name)


@cache
def sounds_like_a_result(header: str) -> bool:
    if plain(header) in KNOWN | FEATURELESS | FOREIGN:
        return True
    return any(map(_is_mineral_word, [*words(header), *re.findall("[a-z]+", header.casefold())])) or "kfs" in plain(
        header
    )


def _is_mineral_word(word: str) -> bool:
    if word in VOCABULARY["not_minerals"]:
        return False
    abbreviates = len(word) >= SHORTEST_ABBREVIATION and any(name.startswith(word) for name in KNOWN)
    return abbreviates or word in KNOWN or word.removesuffix("s") in KNOWN or word.endswith("ite")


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


NAMES = {
    plain(name): name
    for each in ALGORITHMS.values()
    for name in map("{0[0]}{0[1]} {0[2]}".format, product(("Min", "Grp", "Wt"), SLOTS, each))
}


def unversioned(header: str) -> str:
    """A header's letters and digits, without the version that NVCL servers add, as in Min1_sTSAS_v704."""
    return plain(re.sub(r"_v\d[\d._]*\s*$", "", header))


def result_name(header: str) -> str | None:
    """The usual spelling of a system result's name. No other scalar is ever read, so assays cannot be."""
    return NAMES.get(unversioned(header))


def is_any_result(header: str) -> bool:
    return bool(re.fullmatch(r"(min|grp|wt)\d[sud](tsa[svt]|jclst)", unversioned(header)))


def is_weight(name: str) -> bool:
    return name.startswith("Wt")


def algorithms(names: Iterable[str]) -> list[str]:
    return sorted({name.split()[-1] for name in names if is_weight(name)})


def lacking(names: Iterable[str], by: str) -> list[str]:
    """The results without which those in `names` cannot be used."""
    held = set(names)
    kinds = ("Grp", "Min") if by == "group" else ("Min",)
    slots = sorted({re.sub(r"^\D+", "", name) for name in held & set(NAMES.values())})
    weights = [f"Wt{slot}" for slot in slots if f"Wt{slot}" not in held]
    return weights + [f"{kinds[0]}{slot}" for slot in slots if held.isdisjoint(kind + slot for kind in kinds)]


def bin_results(samples: pl.DataFrame, by: str) -> Iterator[Binned]:
    """Each sensor's abundances, from unmasked samples with `hole`, `top`, `base` and results by name.

    Featureless rock counts as a sample with no minerals. Nulls, trays and wood do not count.
    """
    samples = samples.with_row_index("sample")
    for sensor, preferred in ALGORITHMS.items():
        found = _first_to_answer([_found(samples, algorithm, by) for algorithm in preferred])
        if len(found):
            yield bin_long(sensor, samples, found)


def bin_long(sensor: str, samples: pl.DataFrame, found: pl.DataFrame) -> Binned:
    """Bin a list of what was found, as `sample` (a row of `samples`), `name` and `weight`."""
    read, row = np.unique(found["sample"].to_numpy(), return_inverse=True)
    minerals = sorted(filter(is_mineral, found["name"].unique()))
    column = found["name"].cast(pl.Enum(minerals), strict=False).to_physical()
    named = column.is_not_null().to_numpy()
    places = row[named], column.drop_nulls().to_numpy()
    values = sparse.csr_array((found["weight"].to_numpy()[named], places), (len(read), len(minerals)))
    return binned(sensor, minerals, samples[["hole", "top", "base"]][read], values)


def _found(samples: pl.DataFrame, algorithm: str, by: str) -> pl.DataFrame:
    slots = [_slot(samples, f"{n} {algorithm}", by) for n in SLOTS if f"Wt{n} {algorithm}" in samples]
    return pl.concat([pl.DataFrame(schema={"sample": pl.UInt32, "name": pl.String, "weight": pl.Float64}), *slots])


def _slot(samples: pl.DataFrame, slot: str, by: str) -> pl.DataFrame:
    species, groups = (samples.get_column(kind + slot, default=None) for kind in ("Min", "Grp"))
    names = finest = groups if species is None else species
    if by == "group":
        names = finest.replace({name: group_of(name) for name in finest.drop_nulls().unique()})
        names = names if groups is None else groups.fill_null(names)
    rock = finest.is_in([name for name in finest.drop_nulls().unique() if is_rock(name)])  # INVALID holds both kinds
    found = samples.select("sample", name=names, weight=pl.col(f"Wt{slot}").cast(pl.Float64))
    return found.filter(rock).drop_nulls()


def _first_to_answer(answers: list[pl.DataFrame]) -> pl.DataFrame:
    found, *others = answers
    for other in others:
        found = pl.concat([found, other.join(found, "sample", "anti", maintain_order="left")])
    return found
