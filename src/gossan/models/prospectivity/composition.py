"""Models built around another model, and how a project file's name and settings become a model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.neighbors import NearestNeighbors

from gossan.models import estimator
from gossan.models.prospectivity.base import Estimator, OnFilledRows, Reads, any_seed, one_of, whole
from gossan.models.prospectivity.neural import Autoencoder
from gossan.models.prospectivity.rows import InputColumn, TrainingRows
from gossan.models.prospectivity.scorers import Scale, Scorer
from gossan.models.windows import by_input, cropped


@dataclass(eq=False)
class MetaEstimator(Estimator):
    model: Estimator

    @property
    def reads(self) -> Reads:
        return self.model.reads

    @property
    def needs_labels(self) -> bool:
        return self.model.needs_labels

    @property
    def stops_early(self) -> bool:
        return self.model.stops_early

    @property
    def uses_gpu(self) -> bool:
        return self.model.uses_gpu

    @property
    def reach(self) -> int:
        return self.model.reach

    def _validate_params(self) -> None:
        super()._validate_params()
        self.model._validate_params()

    def _fitted(self, model: Estimator, rows: TrainingRows) -> Scorer:
        fitted = clone(model).fit_rows(rows)
        self.report_ |= fitted.report_
        return fitted.scorer_


@dataclass(eq=False)
class Hybrid(MetaEstimator, OnFilledRows):
    """Gives a model an autoencoder's view of each cell, as the inputs "code 1"... and "NAME error"."""

    use: str = one_of("codes", "errors", "both")
    codes: int = whole(8, 1, 1024)
    epochs: int = whole(40, 1, 100_000)

    @property
    def uses_gpu(self) -> bool:
        return True

    def _learn_filled(self, rows: TrainingRows, filled: TrainingRows) -> Scorer:
        from gossan.models.prospectivity.network_scorers import Joined, encodings

        encoded = [n for n, column in enumerate(rows.columns) if column.classes is None]
        if not encoded:
            raise ValueError("A hybrid needs at least one layer of numbers")
        # From filled rows, or the codes would show where the gaps are.
        encoder = self._encoder(filled.within(0), encoded)
        outputs = ["codes", "errors"] if self.use == "both" else [self.use]
        names = {
            "codes": [f"code {n + 1}" for n in range(encoder.inner.design["codes"])],
            "errors": [f"{rows.names[n]} error" for n in encoded],
        }
        X, unlabelled = (
            np.concatenate([given, encodings(encoder, whole[:, encoded], outputs)], axis=1)
            for given, whole in ((rows.X, filled.X), (rows.unlabelled, filled.unlabelled))
        )
        columns = [*rows.columns, *(InputColumn(name) for output in outputs for name in names[output])]
        inner = self._fitted(self.model, replace(rows, X=X, unlabelled=unlabelled, columns=columns))
        return Joined(inner, encoder, encoded, outputs, len(rows.columns))

    def _encoder(self, cells: TrainingRows, encoded: list[int]) -> Any:
        autoencoder = Autoencoder(codes=self.codes, epochs=self.epochs, seed=self.seed).fit(
            cells.X[:, encoded],
            groups=cells.groups,
            columns=[cells.columns[n] for n in encoded],
            unlabelled=cells.unlabelled[:, encoded],
        )
        self.report_["autoencoder"] = autoencoder.report_
        return autoencoder.scorer_


# A search over settings, judged on held-out ground.

MOST_TRIALS = 1000


@dataclass(eq=False)
class Tuned(MetaEstimator):
    """Tries every combination in `grid`, or `trials` of them at random, then refits the best on all the rows.

    Inside an outer fold, give `fit` only that fold's rows, and the folds cut down to them. The search is
    then nested: the outer fold's own test rows are absent, so that fold drops out.
    """

    grid: dict[str, list[Any]] | None = field(default=None, metadata={"allowed": [dict]})
    trials: int = whole(0, 0, MOST_TRIALS)
    seed: int = any_seed()

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def reach(self) -> int:
        return max(self._with(settings).reach for settings in self._candidates())

    def _validate_params(self) -> None:
        super()._validate_params()
        if not self.grid or not all(isinstance(values, list) and values for values in self.grid.values()):
            raise ValueError("tune's grid must give a list of values for each setting that it names")
        if not self.trials and len(ParameterGrid(self.grid)) > MOST_TRIALS:
            raise ValueError(f"tune's grid has over {MOST_TRIALS} combinations: give trials, to try some at random")
        for settings in self._candidates():
            self._with(settings)._validate_params()

    def _learn(self, rows: TrainingRows) -> Scorer:
        folds = [fold for fold in rows.folds if all(len(np.unique(rows.deposit[part])) == 2 for part in fold)]
        if not folds:
            raise ValueError("Tuning needs spatial folds that train and test on both deposits and background")
        candidates = self._candidates()
        results = np.array([[_auc(self._with(each), rows, *fold) for fold in folds] for each in candidates])
        best = candidates[results.mean(axis=1).argmax()]
        tried = [{"settings": each, "auc": auc.tolist()} for each, auc in zip(candidates, results, strict=True)]
        self.report_["tuning"] = {"best": best, "tried": tried}
        return self._fitted(self._with(best), _training_rows(self.model, rows))

    def _candidates(self) -> list[dict[str, Any]]:
        every = ParameterGrid(self.grid)
        sampled = 0 < self.trials < len(every)
        return list(ParameterSampler(self.grid, self.trials, random_state=self.seed) if sampled else every)

    def _with(self, settings: dict[str, Any]) -> Estimator:
        model = innermost = clone(self.model)
        while isinstance(innermost, MetaEstimator):
            innermost = innermost.model
        if unknown := sorted(settings.keys() - (known := innermost.get_params())):
            raise ValueError(f"tune names the setting '{unknown[0]}', but the settings are {', '.join(known)}")
        innermost.set_params(**settings)
        return model


def _auc(model: Estimator, rows: TrainingRows, train: np.ndarray, test: np.ndarray) -> float:
    scorer = model.fit_rows(_training_rows(model, rows.take(train))).scorer_
    return roc_auc_score(rows.deposit[test], scorer.score(rows.X[test]), sample_weight=rows.weight[test])


def _training_rows(model: Estimator, rows: TrainingRows) -> TrainingRows:
    """Labels choose the settings of a model that needs none, but it never sees them."""
    return rows if model.needs_labels else replace(rows, deposit=np.zeros_like(rows.deposit))


# More training rows, made inside `fit`, so that none can reach a held-out fold.
#
# Both classes are augmented alike. Otherwise a model would learn that looking synthetic marks a deposit.

MOST_MADE = 4000  # for each class
NEIGHBOURS = 5


class Draw(NamedTuple):
    """Rows without gaps, and the one that each new row is to be made from."""

    rows: TrainingRows
    sources: np.ndarray
    reach: int  # of the rows to be made
    rng: np.random.Generator

    @property
    def X(self) -> np.ndarray:
        return self.rows.X[self.sources]


def sliding_window(draw: Draw) -> np.ndarray:
    """Each source's window, moved through its neighbouring positions in turn."""
    moves = draw.rng.permutation(_moves(draw))
    return _moved(draw, moves[np.arange(len(draw.sources)) % len(moves)])


def location_jitter(draw: Draw) -> np.ndarray:
    """The site placed at random nearby, as if its recorded position were out."""
    return _moved(draw, draw.rng.choice(_moves(draw), len(draw.sources)))


def random_zeroing(draw: Draw) -> np.ndarray:
    """5 to 10% of the values set to a standard score of zero, which is the background's median."""
    X = draw.X
    share = draw.rng.uniform(0.05, 0.1, (len(X), *[1] * (X.ndim - 1)))
    return np.where(draw.rng.random(X.shape, np.float32) < share, by_input(Scale.of(draw.rows).centre, X), X)


def clip_and_repair(draw: Draw) -> np.ndarray:
    """A square cut from each patch, and filled in from the cells around it."""
    X = draw.X
    side = 2 * draw.reach + 1
    hole = max(side // 3, 1)
    along = np.arange(side) - draw.rng.integers(0, side - hole + 1, (2, len(X), 1))
    down, across = (along >= 0) & (along < hole)
    kept = ~(down[:, None, :, None] & across[:, None, None, :])
    total, weight = (uniform_filter(each, hole // 2 * 2 + 3, axes=(2, 3)) for each in (X * kept, np.float32(1) * kept))
    return np.where(kept, X, total / weight)


def pixel_pairs(draw: Draw) -> np.ndarray:
    """The mean of two cells of one class, so that n deposits offer n(n - 1)/2 rows."""
    deposit = draw.rows.deposit
    partners = np.empty_like(draw.sources)
    for kind in (deposit, ~deposit):
        partners[kind[draw.sources]] = draw.rng.choice(np.flatnonzero(kind), kind[draw.sources].sum())
    return (draw.X + draw.rows.X[partners]) / 2


def autoencoder(draw: Draw) -> np.ndarray:
    """Each source rebuilt from slightly disturbed codes."""
    from gossan.models.networks.losses import redrawn

    return _in_standard_scores(draw, lambda table, seed: redrawn(table, draw.rows.balanced, draw.sources, seed))


def conditional_gan(draw: Draw) -> np.ndarray:
    """Rows that a GAN makes from noise and a class."""
    return _from_gan(draw, np.zeros_like)


def smote_gan(draw: Draw) -> np.ndarray:
    """Points between neighbours of one class, which a GAN then makes realistic."""

    def between_neighbours(table: np.ndarray) -> np.ndarray:
        starts = table.copy()
        for kind in (draw.rows.deposit, ~draw.rows.deposit):
            own = table[kind]
            if count := min(NEIGHBOURS, len(own) - 1):
                near = NearestNeighbors(n_neighbors=count).fit(own).kneighbors(return_distance=False)
                partners = own[near[np.arange(len(own)), draw.rng.integers(count, size=len(own))]]
                starts[kind] += draw.rng.random((len(own), 1), np.float32) * (partners - own)
        return starts

    return _from_gan(draw, between_neighbours)


def _moves(draw: Draw) -> np.ndarray:
    """The corner of every smaller window but the middle one."""
    shift = draw.rows.X.shape[-1] // 2 - draw.reach
    return np.array([corner for corner in product(range(2 * shift + 1), repeat=2) if corner != (shift, shift)])


def _moved(draw: Draw, corners: np.ndarray) -> np.ndarray:
    X = draw.rows.X
    side = 2 * draw.reach + 1
    windows = [
        X[n, :, top : top + side, left : left + side] for n, (top, left) in zip(draw.sources, corners, strict=True)
    ]
    return cropped(np.array(windows), draw.reach)


def _in_standard_scores(draw: Draw, make: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
    X = draw.rows.X
    scale = Scale.of(draw.rows)
    made = make(scale.apply(X).reshape(len(X), -1), int(draw.rng.integers(2**31)))
    return scale.undo(made.reshape(-1, *X.shape[1:]))


def _from_gan(draw: Draw, start: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    from gossan.models.networks.losses import generated

    deposit = draw.rows.deposit
    weight = draw.rows.balanced
    return _in_standard_scores(
        draw, lambda table, seed: generated(table, start(table), deposit, weight, draw.sources, seed)
    )


MOVING = (sliding_window, location_jitter)
GENERATIVE = (autoencoder, conditional_gan, smote_gan)
FOR_PATCHES = (sliding_window, clip_and_repair)
METHODS = {
    method.__name__: method
    for method in (*MOVING, random_zeroing, clip_and_repair, pixel_pairs, autoencoder, conditional_gan, smote_gan)
}


@dataclass(eq=False)
class Augmented(MetaEstimator, OnFilledRows):
    """Synthetic rows take half of each class's weight. None comes from the groups that stop training early."""

    method: str = one_of("random_zeroing", *METHODS)
    copies: int = whole(8, 1, 1000)  # for each deposit, with as many again of the background
    shift: int = whole(1, 1, 8)  # the most cells by which a window or a site moves

    @property
    def reach(self) -> int:
        return self.model.reach + (self.shift if METHODS[self.method] in MOVING else 0)

    @property
    def uses_gpu(self) -> bool:
        return self.model.uses_gpu or METHODS[self.method] in GENERATIVE

    def _validate_params(self) -> None:
        super()._validate_params()
        if not self.model.needs_labels:
            raise ValueError("augment suits only models that learn from deposits")
        if self.model.reads == "layers":
            raise ValueError("augment does not suit models that count cells, whose deviations it would falsify")
        if METHODS[self.method] in FOR_PATCHES and not self.model.reach:
            raise ValueError(f"{self.method} suits only models that read patches")

    def _learn_filled(self, rows: TrainingRows, filled: TrainingRows) -> Scorer:
        rng = np.random.default_rng(self.seed)
        method = METHODS[self.method]
        reach = self.model.reach
        offered = filled.take(~(rows.held_out() & self.stops_early))
        count = min(self.copies * int(offered.deposit.sum()), MOST_MADE)
        kinds = (offered.deposit, ~offered.deposit)
        sources = np.concatenate([np.sort(np.resize(rng.permutation(np.flatnonzero(kind)), count)) for kind in kinds])
        made = replace(offered.take(sources), X=method(Draw(offered, sources, reach, rng)).astype(np.float32))
        weight = made.balanced * np.where(made.deposit, *(offered.weight[kind].sum() for kind in kinds))
        real = filled.within(reach)
        both = replace(
            real,
            X=np.concatenate([real.X, made.X]),
            deposit=np.r_[real.deposit, made.deposit],
            weight=np.r_[real.weight, weight],
            groups=np.r_[real.groups, made.groups],
            synthetic=np.r_[real.synthetic, np.ones(len(made), bool)],
            folds=(),
        )
        self.report_["augmentation"] = {"method": self.method, "rows": len(made)}
        return self._fitted(self.model, both)


# From a name and settings, as a project file gives them, to a model that is ready to fit.


# Innermost first, each with the setting that may be given alone.
META_ESTIMATORS = {"hybrid": (Hybrid, "use"), "augment": (Augmented, "method"), "tune": (Tuned, "grid")}


class UnknownSettingError(ValueError):
    def __init__(self, setting: str, known: list[str]) -> None:
        super().__init__(f"There is no setting '{setting}': the settings are {', '.join(known)}")
        self.setting = setting
        self.known = known


def make_model(name: str, settings: dict[str, Any] | None = None) -> Estimator:
    """A checked model. Any model also takes `hybrid`, `augment` and `tune`. A bad setting raises ValueError."""
    settings = settings or {}
    own = {key: value for key, value in settings.items() if key not in META_ESTIMATORS}
    model = _configured(estimator(name)(), own, also=[*META_ESTIMATORS])
    for key, (kind, main) in META_ESTIMATORS.items():
        if (given := settings.get(key)) is not None:
            in_full = isinstance(given, dict) and (key != "tune" or main in given)
            model = _configured(kind(model, seed=own.get("seed", 0)), given if in_full else {main: given}, also=[])
    return model


def _configured(model: Estimator, settings: dict[str, Any], also: list[str]) -> Estimator:
    known = [name for name in model.get_params(deep=False) if name != "model"]
    for setting in settings:
        if setting not in known:
            raise UnknownSettingError(setting, known + also)
    model.set_params(**settings)._validate_params()
    return model
