"""Networks that learn what is usual, and need no deposits. Scores are logarithms of errors, not log-odds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gossan.models.base import whole
from gossan.models.neural import MOST_REACH, Neural
from gossan.models.rows import Rows
from gossan.models.scorers import Scorer

JUDGED = 512  # rows on which layers are left out


@dataclass(eq=False)
class Autoencoder(Neural):
    architecture = "autoencoder"

    width: int = whole(32, 1, 1024)
    codes: int = whole(8, 1, 1024)  # at most; never more than a third of the layers, or it could copy them

    @property
    def needs_labels(self) -> bool:
        return False

    def _learn_standard(self, rows: Rows) -> Scorer:
        from gossan.models.networks import losses
        from gossan.models.networks.training import train
        from gossan.models.scorers.network import Network

        design = self._design(rows, codes=min(int(self.codes), max(len(rows.columns) // 3, 1)))
        network, cells = self._started(design, rows), np.concatenate([rows.X, rows.unlabelled])
        held = np.r_[rows.held_out() & self.stops_early, np.zeros(len(rows.unlabelled), bool)]
        loss = losses.ganomaly if self.architecture == "ganomaly" else losses.reconstruction
        self.report_["curves"] = train(network, loss, [cells], self._schedule(), held=held)
        scorer = Network.of(network, design, rows.names)
        self.report_["importance"] = _importance(
            scorer, cells[np.random.default_rng(0).permutation(len(cells))[:JUDGED]]
        )
        return scorer


@dataclass(eq=False)
class ConvAutoencoder(Autoencoder):
    reach: int = whole(4, 1, MOST_REACH)


class Ganomaly(ConvAutoencoder):
    architecture = "ganomaly"

    @property
    def stops_early(self) -> bool:
        """A contest's loss does not fall as its players improve."""
        return False


def _importance(network: Any, cells: np.ndarray) -> dict[str, float]:
    """How much worse the other layers are rebuilt when each layer is left out of the network's input."""
    import torch

    module, given = network.module(), torch.from_numpy(cells)

    def errors(shown: Any) -> np.ndarray:
        with torch.no_grad():
            return module.errors(given, shown).flatten(1).mean(dim=0).numpy()

    usual, importance = errors(given), {}
    for n, name in enumerate(network.names):
        rise = errors(given.index_fill(1, torch.tensor(n), 0)) - usual
        importance[name] = float(np.delete(rise, n).sum() / max(len(rise) - 1, 1))
    return importance
