"""What the model says of every site, as a table."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gossan.models.deposits.classifier import DepositClassifier
from gossan.models.deposits.ensemble import CONFIDENT, REASONS
from gossan.models.deposits.records import Records
from gossan.models.splitters import Mapper

WORK = 400_000  # terms in one task, counting each record once for every term that is left out of it
FAINT = 0.1  # log-odds, under which a term has not spoken
MOST_REASONS = 4
PLACINGS = {"best_type": "probability", "second_type": "second_probability", "third_type": "third_probability"}


def answers(
    classifier: DepositClassifier, groups: dict[str, str], records: Records, mapper: Mapper = map
) -> tuple[pl.DataFrame, np.ndarray]:
    """A row for each record, and every type's probability. Equal records are worked out once."""
    firsts, places = records.distinct()
    distinct = records[firsts]
    tasks = np.cumsum((distinct.lengths + 2) ** 2) // WORK
    bounds = [0, *(np.flatnonzero(np.diff(tasks)) + 1), len(distinct)]
    spans = [slice(start, end) for start, end in itertools.pairwise(bounds)]
    tables, probability = zip(*mapper(partial(_answers, classifier, groups, distinct), spans), strict=True)
    return pl.concat(tables)[places], np.concatenate(probability)[places]


def _answers(
    classifier: DepositClassifier, groups: dict[str, str], every: Records, span: slice
) -> tuple[pl.DataFrame, np.ndarray]:
    records, types = every[span].compact(), pl.Series(classifier.classes_)
    probability, called, fit, doubt = verdicts = classifier.predictions(records)
    rows, family = np.arange(len(called)), np.array([groups[each] for each in types])
    table = _placings(types, probability, verdicts.order).with_columns(
        group=pl.Series(family)[called],
        group_probability=(probability @ (family[:, None] == family))[rows, called].clip(max=1),
        confident=doubt == CONFIDENT,
        doubt=pl.Series(REASONS)[doubt],
        fit=fit,
    )
    return table.hstack(_reasons(records, classifier.effects(records, called).data)), probability.astype(np.float32)


def _placings(types: pl.Series, probability: np.ndarray, order: np.ndarray) -> pl.DataFrame:
    """The leading types and their probabilities. With only two types, the third is empty."""
    columns: dict[str, Any] = {}
    for place, (name, chance) in enumerate(PLACINGS.items()):
        if place < len(types):
            columns |= {name: types[order[:, place]], chance: probability[np.arange(len(order)), order[:, place]]}
        else:
            columns |= {name: types.clear(len(order)), chance: pl.Series(dtype=pl.Float64).clear(len(order))}
    return pl.DataFrame(columns)


def _reasons(records: Records, effects: np.ndarray) -> pl.DataFrame:
    """The terms that spoke for and against, loudest first, and all of them as they were understood."""
    schema = {"field": pl.String, "name": pl.String, "recognised": pl.Boolean}
    terms = pl.DataFrame([(each.field, each.name, each.recognised) for each in records.terms], schema, orient="row")
    sites = pl.DataFrame({"site": np.arange(len(records))})
    listed = terms[records.listed.indices].with_columns(site=np.repeat(sites["site"], records.lengths), effect=effects)
    name, effect, is_mineral = pl.col("name"), pl.col("effect").cast(pl.Float64), pl.col("field") == "mineral"

    def spoke(sign: int) -> pl.Expr:
        said = pl.format("{} ({}{})", name, pl.lit("+" if sign > 0 else ""), effect.round(1))
        return (
            said.filter(sign * effect > FAINT).sort_by(-effect.abs().filter(sign * effect > FAINT)).head(MOST_REASONS)
        )

    lists = listed.group_by("site").agg(
        spoke_for=spoke(1),
        spoke_against=spoke(-1),
        minerals=name.filter(is_mineral),
        rocks=name.filter(~is_mineral),
        unrecognised=name.filter(~pl.col("recognised")),
    )
    return sites.join(lists, "site", "left", maintain_order="left").select(
        pl.exclude("site").list.join("; ").fill_null("")
    )
