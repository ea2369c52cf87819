"""The test on later finds: trained on the deposits known by a year, how much ground would have found the rest?"""

from collections.abc import Callable

import numpy as np

from gossan.config.jobs import Deposits, Prospectivity
from gossan.jobs.prospectivity.labels import noted_labels
from gossan.jobs.prospectivity.metrics import GroundSearched, LaterDiscoveries
from gossan.jobs.prospectivity.sampling import TrainingCells
from gossan.jobs.protocol import Job
from gossan.models import Scorer
from gossan.models.prospectivity import evaluation
from gossan.models.splitters import Fold
from gossan.validations.gates import FEWEST_SITES

KNOWN_SHARE = 2 / 3  # of the dated deposits, unless a year is given


def later_discoveries(
    job: Job[Prospectivity], training: TrainingCells, fit: Callable[[np.ndarray], Scorer | None]
) -> LaterDiscoveries | None:
    """`fit` trains on some rows. Undated deposits and barren sites may be later too, and so are left out."""
    settings = job.settings.deposits
    if not (isinstance(settings, Deposits) and settings.year):
        return None
    labels = noted_labels(job)
    years = np.full(len(training.cells), np.nan)
    years[training.deposit] = labels.years[np.searchsorted(labels.deposits, training.cells[training.deposit])]
    year = settings.known_by or _usual_year(years[~np.isnan(years)])
    known = years <= year
    later = years > year
    undated = training.deposit & np.isnan(years)
    counts = LaterDiscoveries(year=year, known=known.sum(), later=later.sum(), undated=undated.sum())
    if not later.any():
        return counts.model_copy(update={"skipped": f"no deposit was found after {year}"})
    if known.sum() < FEWEST_SITES or not (scorer := fit(known | training.negative)):
        return counts.model_copy(update={"skipped": f"too few deposits were known by {year}"})
    judged = later | training.searchable
    scores = np.full(len(years), np.nan)
    scores[judged] = scorer.score(training.inputs(judged))
    nearness = evaluation.nearness(training.xy, known, [Fold(known, judged)])

    def searched(own: np.ndarray) -> GroundSearched:
        shares = evaluation.share_above(own[later], own[training.searchable])
        figures = evaluation.searching(own[later], own[training.searchable], training.blocks[later])
        return GroundSearched(**dict(figures), for_half=np.quantile(shares, 0.5, method="lower"), for_all=shares.max())

    return counts.model_copy(update={"model": searched(scores), "control": searched(nearness)})


def _usual_year(years: np.ndarray) -> int:
    """Where the years differ at all, it leaves some for later."""
    if not len(earlier := years[years < years.max(initial=0)]):
        return int(years.max(initial=0))
    return int(min(np.quantile(years, KNOWN_SHARE, method="lower"), earlier.max()))
