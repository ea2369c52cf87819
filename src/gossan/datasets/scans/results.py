"""Unmixing results as TSG keeps them: up to three minerals in each sample, with their weights."""

import re
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
import polars as pl
from scipy import sparse

from gossan.datasets.scans.bins import Binned, binned
from gossan.datasets.scans.minerals import group_of, is_mineral, is_rock, plain

# System results only: operators' edits are made knowing the assays, and differ from one operator to the next.
ALGORITHMS = {"SWIR": ("sTSAS",), "TIR": ("sjCLST", "sTSAT")}
SLOTS = (1, 2, 3)
MASK = "Final Mask"
MASKED = ("0", "0.0", "0,0", "off", "false", "no")  # as exports write it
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
    held, kinds = set(names), ("Grp", "Min") if by == "group" else ("Min",)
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
