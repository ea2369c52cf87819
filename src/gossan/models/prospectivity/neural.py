"""Networks that learn from deposits, and those that learn what is usual. torch is loaded only to fit them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gossan.models.prospectivity.base import OnStandardScores, Reads, number, setting, whole
from gossan.models.prospectivity.rows import TrainingRows
from gossan.models.prospectivity.scorers import Scorer, load_scorer

MOST_REACH = 16


@dataclass(eq=False)
class Neural(OnStandardScores):
    architecture: ClassVar[str]

    width: int = whole(16, 1, 1024)
    epochs: int = whole(40, 1, 100_000)
    steps: int = whole(16, 1, 100_000)
    batch: int = whole(64, 2, 65_536)
    learning_rate: float = number(0.003, 0, 1, "right")
    weight_decay: float = number(0.01, 0, 1)
    patience: int = whole(8, 1, 100_000)
    checkpoints: str | Path | None = field(default=None, metadata={"allowed": [str, Path, None]})
    # The folder of a saved scorer.
    start_from: str | Path | None = field(default=None, metadata={"allowed": [str, Path, None]})

    @property
    def reads(self) -> Reads:
        return "patches"

    @property
    def stops_early(self) -> bool:
        return True

    @property
    def uses_gpu(self) -> bool:
        return True

    def _design(self, rows: TrainingRows, **options: Any) -> dict[str, Any]:
        shape = {"inputs": len(rows.columns), "reach": int(self.reach), "width": int(self.width)}
        return {"name": self.architecture, **shape, **options}

    def _schedule(self) -> Any:
        from gossan.models.networks.training import TrainingSchedule

        names = ("epochs", "steps", "batch", "learning_rate", "weight_decay", "patience", "seed", "checkpoints")
        return TrainingSchedule(**{name: getattr(self, name) for name in names})

    def _started(self, design: dict[str, Any], rows: TrainingRows) -> Any:
        """A new network, or a copy of the saved one, which must have this shape and read these layers."""
        from gossan.models.networks.architectures import build
        from gossan.models.networks.training import initialised

        if self.start_from is None:
            return initialised(build(**design), self.seed)
        saved = self._saved()
        found = saved.design | {"layers": saved.names}
        wanted = design | {"layers": rows.names}
        for key in ("name", "layers", *wanted):
            if key != "dropout" and found.get(key) != wanted[key]:
                raise ValueError(f"start_from has {key} {found.get(key)}, but this model has {wanted[key]}")
        return replace(saved, design=design).module()

    def _saved(self) -> Any:
        saved: Any = load_scorer(Path(self.start_from or ""))
        while hasattr(saved, "inner"):
            saved = saved.inner
        if not hasattr(saved, "design"):
            raise ValueError(f"start_from must be a saved network, which {self.start_from} is not")
        return saved


@dataclass(eq=False)
class Supervised(Neural):
    dropout: float = number(0.2, 0, 1, "left")
    pretrain: int = whole(0, 0, 100_000)  # epochs without labels

    def _learn_standard(self, rows: TrainingRows) -> Scorer:
        """Train a network for each set of options, and keep the best on the held-out groups."""
        held = rows.held_out()
        candidates = self._options(rows.take(~held))[: None if held.any() else 1]
        tried = [self._trained(self._design(rows, dropout=self.dropout, **each), rows, held) for each in candidates]
        losses = [min(report["curves"]["validation"], default=0) for _, report in tried]
        scorer, self.report_ = tried[int(np.argmin(losses))]
        if len(tried) > 1:
            orders = [[rows.names[n] for n in each["order"]] for each in candidates]
            self.report_["orders"] = [{"order": o, "loss": loss} for o, loss in zip(orders, losses, strict=True)]
        return scorer

    def _options(self, rows: TrainingRows) -> list[dict[str, Any]]:
        raise NotImplementedError

    def _trained(self, design: dict[str, Any], rows: TrainingRows, held: np.ndarray) -> tuple[Scorer, dict[str, Any]]:
        from torch import nn

        from gossan.models.networks.losses import classification, restoration
        from gossan.models.networks.training import initialised, train
        from gossan.models.prospectivity.network_scorers import Network

        network = self._started(design, rows)
        schedule = self._schedule()
        report = {}
        if self.pretrain:
            pair = nn.ModuleList([network.body, initialised(nn.Linear(network.width, design["inputs"]), self.seed)])
            cells = np.concatenate([rows.X[~held & ~rows.synthetic], rows.unlabelled])
            report["pretraining"] = train(pair, restoration, [cells], replace(schedule, epochs=self.pretrain))
        weight = np.empty(len(rows))
        for part in (held, ~held):
            weight[part] = rows.take(part).balanced
        report["curves"] = train(network, classification, [rows.X, rows.deposit], schedule, weight, held)
        return Network.of(network, design, rows.names), report


@dataclass(eq=False)
class Perceptron(Supervised):
    architecture = "mlp"

    width: int = whole(32, 1, 1024)
    depth: int = whole(2, 1, 16)

    @property
    def reads(self) -> Reads:
        return "features"

    def _options(self, rows: TrainingRows) -> list[dict[str, Any]]:
        return [{"depth": int(self.depth)}]


@dataclass(eq=False)
class Convolutional(Supervised):
    reach: int = whole(7, 1, MOST_REACH)
    attention: bool = setting(False, bool)

    def _options(self, rows: TrainingRows) -> list[dict[str, Any]]:
        return [{"attention": bool(self.attention)}]


class LeNet(Convolutional):
    architecture = "lenet"


class AlexNet(Convolutional):
    architecture = "alexnet"


class Vgg(Convolutional):
    architecture = "vgg"


class GoogLeNet(Convolutional):
    architecture = "googlenet"


class ResNet(Convolutional):
    architecture = "resnet"


class UNet(Convolutional):
    architecture = "unet"


class CnnLstm(Convolutional):
    architecture = "cnn_lstm"


@dataclass(eq=False)
class Lstm(Supervised):
    """Reads a cell's layers in sequence. It tries them as given, by strength either way, then at random."""

    architecture = "lstm"

    learning_rate: float = number(0.01, 0, 1, "right")
    orders: int = whole(1, 1, 1000)

    def _options(self, rows: TrainingRows) -> list[dict[str, Any]]:
        if self.start_from is not None:
            return [{"order": self._saved().design.get("order")}]
        strength = np.abs((rows.balanced * np.where(rows.deposit, 1, -1)) @ rows.X)
        rising = np.argsort(strength, kind="stable")
        rng = np.random.default_rng(self.seed)
        orders = [np.sort(rising), rising, rising[::-1], *(rng.permutation(rising) for _ in range(self.orders))]
        distinct = dict.fromkeys(tuple(order.tolist()) for order in orders)
        return [{"order": list(order)} for order in distinct][: self.orders]


@dataclass(eq=False)
class Gru(Lstm):
    architecture = "gru"

    orders: int = whole(3, 1, 1000)


# Networks that learn what is usual, and need no deposits. Scores are logarithms of errors, not log-odds.

JUDGED = 512  # rows on which layers are left out


@dataclass(eq=False)
class Autoencoder(Neural):
    architecture = "autoencoder"

    width: int = whole(32, 1, 1024)
    codes: int = whole(8, 1, 1024)  # at most; never more than a third of the layers, or it could copy them

    @property
    def needs_labels(self) -> bool:
        return False

    def _learn_standard(self, rows: TrainingRows) -> Scorer:
        from gossan.models.networks import losses
        from gossan.models.networks.training import train
        from gossan.models.prospectivity.network_scorers import Network

        design = self._design(rows, codes=min(int(self.codes), max(len(rows.columns) // 3, 1)))
        network = self._started(design, rows)
        cells = np.concatenate([rows.X, rows.unlabelled])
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
        """An adversarial loss does not fall as the two networks improve."""
        return False


def _importance(network: Any, cells: np.ndarray) -> dict[str, float]:
    """How much worse the other layers are rebuilt when each layer is left out of the network's input."""
    import torch

    module = network.module()
    given = torch.from_numpy(cells)

    def errors(shown: Any) -> np.ndarray:
        with torch.no_grad():
            return module.errors(given, shown).flatten(1).mean(dim=0).numpy()

    usual = errors(given)
    importance = {}
    for n, name in enumerate(network.names):
        rise = errors(given.index_fill(1, torch.tensor(n), 0)) - usual
        importance[name] = float(np.delete(rise, n).sum() / max(len(rise) - 1, 1))
    return importance
