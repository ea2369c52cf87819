"""The bases of models that cannot learn from gaps."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from gossan.models.base import Estimator, any_seed
from gossan.models.rows import Rows
from gossan.models.scorers import Scorer
from gossan.models.scorers.neutral import Neutral, Scale, Standardised, missing_shares
from gossan.models.windows import cropped, over_window

PROBES = 2048
FEWEST_TO_SPARE = 500
DOUBT = 5.0  # a gap seen in about this many probes gets half of its correction


@dataclass(eq=False, kw_only=True)
class OnFilledRows(Estimator):
    seed: int = any_seed()

    def _learn(self, rows: Rows) -> Scorer:
        return _with_gaps_handled(self._learn_filled, rows, self.seed)

    def _learn_filled(self, rows: Rows, filled: Rows) -> Scorer:
        raise NotImplementedError


class OnStandardScores(OnFilledRows):
    def _learn_filled(self, rows: Rows, filled: Rows) -> Scorer:
        scale = Scale.of(filled)
        standard = replace(filled, X=scale.apply(filled.X), unlabelled=scale.apply(filled.unlabelled))
        return Standardised(self._learn_standard(standard), *scale)

    def _learn_standard(self, rows: Rows) -> Scorer:
        raise NotImplementedError


def _with_gaps_handled(learn: Callable[[Rows, Rows], Scorer], rows: Rows, seed: int) -> Scorer:
    """Fit by `learn(rows, filled)`, then give background rows the gaps of others, and offset the change in score.

    Where the background can spare them, those rows are kept from the model, which might know them by heart.
    """
    gappy = np.flatnonzero(np.isnan(rows.X).any(axis=(1, *over_window(rows.X))))
    if not len(gappy):
        return learn(rows, rows.filled(seed))
    rng = np.random.default_rng(seed)
    taught, spare = _spared(rows, rng)
    taught = _matched(taught)
    scorer = learn(taught, taught.filled(seed))
    whole, each = cropped(spare, scorer.reach), np.arange(PROBES) % len(spare)
    probes = np.where(np.isnan(cropped(rows.X, scorer.reach)[rng.choice(gappy, PROBES)]), np.nan, whole[each])
    used, offsets = scorer.pruned()[0], np.zeros(scorer.inputs)
    missing = (missing_shares(probes) - missing_shares(whole)[each])[:, used]
    lost = scorer.score(whole)[each] - scorer.score(probes)
    offsets[used] = np.linalg.solve(missing.T @ missing + DOUBT * np.eye(len(used)), missing.T @ lost)
    return Neutral(scorer, offsets)


def _spared(rows: Rows, rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    """The rows to learn from, whose classes weigh what they did, and background rows to probe with."""
    background = rng.permutation(np.flatnonzero(~rows.deposit))
    plenty = len(background) >= max(3 * rows.deposit.sum(), FEWEST_TO_SPARE)
    chosen = np.isin(np.arange(len(rows)), background[: min(len(background) // 5 if plenty else PROBES, PROBES)])
    if not plenty:
        return rows, rows.X[chosen]
    taught = rows.take(~chosen)
    growth = rows.weight[~rows.deposit].sum() / taught.weight[~taught.deposit].sum()
    return replace(taught, weight=taught.weight * np.where(taught.deposit, 1, growth)), rows.X[chosen]


def _matched(rows: Rows) -> Rows:
    """Weigh the background so that it has gaps as often as the deposits do.

    A filled value can clash with the values beside it, and a model would learn that clashes mark barren ground.
    """
    if not rows.deposit.any():
        return rows
    missing, background = missing_shares(rows.X), ~rows.deposit
    model = LogisticRegression(max_iter=1000).fit(missing, rows.deposit, rows.balanced * rows.deposit.sum())
    odds = np.exp(model.decision_function(missing).clip(-10, 10))
    odds /= np.average(odds[background], weights=rows.weight[background])
    return replace(rows, weight=rows.weight * np.where(background, odds, 1))
