"""A medium's departures from background, its scores for groups of pathfinders, and its ranked anomalies."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gossan.config.geochem import Geochem
from gossan.datasets.geochem.analytes import VOCABULARY
from gossan.features import anomalies
from gossan.features.anomalies import THRESHOLD, Background
from gossan.grid import Window
from gossan.sources.geochem.samples import SampleTable

LISTED = {
    "medium": pl.String, "score": pl.Float64, "element": pl.String, "ppm": pl.Float64, "background": pl.Float64,
    "departure": pl.Float64, "elements": pl.String, "pathfinders": pl.String, "samples": pl.Int64, "sample": pl.String,
    "campaign": pl.String, "x": pl.Float64, "y": pl.Float64,
}  # fmt: skip


class Departures(NamedTuple):
    backgrounds: dict[str, Background]
    of_elements: dict[str, np.ndarray]
    of_groups: dict[str, np.ndarray]


def pathfinder_groups(settings: Geochem, elements: Sequence[str]) -> dict[str, list[str]]:
    """Each group's elements that were analysed. A usual group needs its first, which is what is sought, and another."""
    groups = VOCABULARY["pathfinders"] if settings.pathfinders is None else settings.pathfinders
    found = {name: [each for each in members if each in elements] for name, members in groups.items()}
    if settings.pathfinders is None:
        return {name: own for name, own in found.items() if len(own) > 1 and own[0] == groups[name][0]}
    return {name: own for name, own in found.items() if own}


def sought(settings: Geochem, elements: Sequence[str]) -> list[str]:
    """The elements whose anomalies are of interest: those of any group, or if there are none such, all."""
    groups = VOCABULARY["pathfinders"] if settings.pathfinders is None else settings.pathfinders
    return [each for each in elements if any(each in members for members in groups.values())] or list(elements)


def measure(samples: SampleTable, settings: Geochem, units: np.ndarray | None) -> Departures:
    explaining = {name: samples.logarithms(name) for name in anomalies.predictors_of("", samples.elements)}
    backgrounds = {}
    departures = {}
    for element in samples.elements:
        values = samples.logarithms(element)
        below = samples.below(element)
        limits = values + np.log(2) * samples.marked_below(element)  # twice a stand-in
        columns = {name: explaining[name] for name in anomalies.predictors_of(element, samples.elements)}
        if fit := anomalies.fit_background(limits, below, columns, units):
            backgrounds[element] = fit
            departures[element] = fit.departures(values, below, fit.expected(columns, units, len(values)))
    groups = {}
    for name, members in pathfinder_groups(settings, list(departures)).items():
        own = np.column_stack([departures[element] for element in members])
        groups[name] = anomalies.group_scores(own, anomalies.group_scale(own))
    return Departures(backgrounds, departures, groups)


def list_anomalies(samples: SampleTable, found: Departures, settings: Geochem, within: Window) -> pl.DataFrame:
    """A row for each cluster of anomalous samples, at its strongest."""
    elements = sought(settings, list(found.of_elements))
    scores = [*(found.of_elements[each] for each in elements), *found.of_groups.values()]
    is_anomalous = np.any([each > THRESHOLD for each in scores], axis=0) & within.holds(*samples.positions.T)
    if not len(chosen := np.flatnonzero(is_anomalous)):
        return pl.DataFrame(schema=LISTED)
    own = np.nan_to_num(np.column_stack([each[chosen] for each in scores]), nan=-np.inf)
    cluster = anomalies.clusters(samples.positions, chosen, own > THRESHOLD)
    strongest = np.full((cluster.max() + 1, own.shape[1]), -np.inf)
    np.maximum.at(strongest, cluster, own)
    order = np.lexsort((-own.max(axis=1), cluster))
    peaks = order[np.unique(cluster[order], return_index=True)[1]]
    leading = own[peaks, : len(elements)].argmax(axis=1)
    departure = own[peaks, leading].astype(float)
    at = samples.table[chosen[peaks]]
    ppm = at[elements].to_numpy()[np.arange(len(at)), leading].astype(float)
    spread = np.array([found.backgrounds[each].spread for each in elements])[leading]
    sizes = np.bincount(cluster)
    listed = at.with_columns(
        score=(_strength(strongest, len(elements)) + np.log2(sizes)).round(2),
        element=np.array(elements)[leading],
        ppm=pl.Series(ppm).round_sig_figs(4),
        background=pl.Series(ppm / np.exp(departure * spread)).round_sig_figs(3),
        departure=departure.round(1),
        elements=_over_threshold(strongest[:, : len(elements)], elements),
        pathfinders=_over_threshold(strongest[:, len(elements) :], list(found.of_groups)),
        samples=sizes,
    )
    return listed.select(pl.col(name).cast(kind) for name, kind in LISTED.items())


def _strength(scores: np.ndarray, elements: int) -> np.ndarray:
    """The greatest score, and one more for each doubling of the elements that are anomalous."""
    return scores.max(axis=1) + np.log2(np.maximum((scores[:, :elements] > THRESHOLD).sum(axis=1), 1))


def _over_threshold(scores: np.ndarray, names: list[str]) -> pl.Series:
    """For each row, the names whose scores are anomalous, the greatest first."""
    ranked = zip(np.argsort(-scores, axis=1).tolist(), (scores > THRESHOLD).sum(axis=1).tolist(), strict=True)
    return pl.Series([", ".join(names[n] for n in order[:count]) for order, count in ranked], dtype=pl.String)


def score_columns(found: Departures) -> Mapping[str, pl.Series]:
    columns = {f"{element}_anomaly": each for element, each in found.of_elements.items()}
    columns |= {f"{group}_score": each for group, each in found.of_groups.items()}
    return {name: pl.Series(each.round(2), dtype=pl.Float32).fill_nan(None) for name, each in columns.items()}
