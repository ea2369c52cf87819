"""Models that are built around another model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from gossan.models.anomalies import Autoencoder
from gossan.models.base import Estimator, Reads, one_of, whole
from gossan.models.rows import Column, Rows
from gossan.models.scorers import Scorer
from gossan.models.standard import OnFilledRows


@dataclass(eq=False)
class Around(Estimator):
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
    def reach(self) -> int:
        return self.model.reach

    def _validate_params(self) -> None:
        super()._validate_params()
        self.model._validate_params()

    def _fitted(self, model: Estimator, rows: Rows) -> Scorer:
        fitted = clone(model).fit_rows(rows)
        self.report_ |= fitted.report_
        return fitted.scorer_


@dataclass(eq=False)
class Hybrid(Around, OnFilledRows):
    """Gives a model an autoencoder's view of each cell, as the inputs "code 1"... and "NAME error"."""

    use: str = one_of("codes", "errors", "both")
    codes: int = whole(8, 1, 1024)
    epochs: int = whole(40, 1, 100_000)

    def _learn_filled(self, rows: Rows, filled: Rows) -> Scorer:
        from gossan.models.scorers.joined import Joined, encodings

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
        columns = [*rows.columns, *(Column(name) for output in outputs for name in names[output])]
        inner = self._fitted(self.model, replace(rows, X=X, unlabelled=unlabelled, columns=columns))
        return Joined(inner, encoder, encoded, outputs, len(rows.columns))

    def _encoder(self, cells: Rows, encoded: list[int]) -> Any:
        autoencoder = Autoencoder(codes=self.codes, epochs=self.epochs, seed=self.seed).fit(
            cells.X[:, encoded],
            groups=cells.groups,
            columns=[cells.columns[n] for n in encoded],
            unlabelled=cells.unlabelled[:, encoded],
        )
        self.report_["autoencoder"] = autoencoder.report_
        return autoencoder.scorer_
