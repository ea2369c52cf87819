"""Networks that learn from deposits. torch is loaded only to fit them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gossan.models.base import Reads, number, setting, whole
from gossan.models.rows import Rows
from gossan.models.scorers import Scorer, load_scorer
from gossan.models.standard import OnStandardScores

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

    def _design(self, rows: Rows, **options: Any) -> dict[str, Any]:
        shape = {"inputs": len(rows.columns), "reach": int(self.reach), "width": int(self.width)}
        return {"name": self.architecture, **shape, **options}

    def _schedule(self) -> Any:
        from gossan.models.networks.training import Schedule

        names = ("epochs", "steps", "batch", "learning_rate", "weight_decay", "patience", "seed", "checkpoints")
        return Schedule(**{name: getattr(self, name) for name in names})

    def _started(self, design: dict[str, Any], rows: Rows) -> Any:
        """A new network, or a copy of the saved one, which must have this shape and read these layers."""
        from gossan.models.networks.architectures import build
        from gossan.models.networks.training import initialised

        if self.start_from is None:
            return initialised(build(**design), self.seed)
        saved = self._saved()
        found, wanted = saved.design | {"layers": saved.names}, design | {"layers": rows.names}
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

    def _learn_standard(self, rows: Rows) -> Scorer:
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

    def _options(self, rows: Rows) -> list[dict[str, Any]]:
        raise NotImplementedError

    def _trained(self, design: dict[str, Any], rows: Rows, held: np.ndarray) -> tuple[Scorer, dict[str, Any]]:
        from torch import nn

        from gossan.models.networks.losses import classification, restoration
        from gossan.models.networks.training import initialised, train
        from gossan.models.scorers.network import Network

        network, schedule, report = self._started(design, rows), self._schedule(), {}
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

    def _options(self, rows: Rows) -> list[dict[str, Any]]:
        return [{"depth": int(self.depth)}]


@dataclass(eq=False)
class Convolutional(Supervised):
    reach: int = whole(7, 1, MOST_REACH)
    attention: bool = setting(False, "boolean")

    def _options(self, rows: Rows) -> list[dict[str, Any]]:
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

    def _options(self, rows: Rows) -> list[dict[str, Any]]:
        if self.start_from is not None:
            return [{"order": self._saved().design.get("order")}]
        strength = np.abs((rows.balanced * np.where(rows.deposit, 1, -1)) @ rows.X)
        rising, rng = np.argsort(strength, kind="stable"), np.random.default_rng(self.seed)
        orders = [np.sort(rising), rising, rising[::-1], *(rng.permutation(rising) for _ in range(self.orders))]
        distinct = dict.fromkeys(tuple(order.tolist()) for order in orders)
        return [{"order": list(order)} for order in distinct][: self.orders]


@dataclass(eq=False)
class Gru(Lstm):
    architecture = "gru"

    orders: int = whole(3, 1, 1000)
