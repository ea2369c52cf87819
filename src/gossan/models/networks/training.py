"""The one training loop: on a GPU in mixed precision where there is a usable one, and otherwise on one core."""

import hashlib
import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gossan.models.devices import usable_gpu
from gossan.models.networks.architectures import Dropout

Loss = Callable[..., Tensor]  # (network, generator, *batch) -> each row's loss
VALIDATED_AT_ONCE = 256


@dataclass(frozen=True)
class TrainingSchedule:
    epochs: int
    steps: int = 16  # batches in an epoch, so that training time does not grow with the background
    batch: int = 64
    learning_rate: float = 0.003
    weight_decay: float = 0.01
    momentum: float = 0.9
    patience: int = 8  # epochs without a better held-out loss, after which the best weights are restored
    seed: int = 0
    checkpoints: str | Path | None = None  # a folder, which many trainings may share


def initialised(network: Any, seed: int) -> Any:
    """Draw the weights from a generator of their own, since models that train side by side share torch's."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in network.parameters():
        if parameter.ndim > 1:
            nn.init.kaiming_uniform_(parameter, nonlinearity="linear", generator=generator)
        else:
            nn.init.zeros_(parameter)
    return network


def train(
    network: nn.Module,
    loss: Loss,
    arrays: Sequence[np.ndarray],
    schedule: TrainingSchedule,
    weight: np.ndarray | None = None,
    held: np.ndarray | None = None,
) -> dict[str, Any]:
    """Fit a network in place, drawing rows in proportion to their weight, and stopping early on those `held`.

    Returns the loss curves, the epoch that was kept and the device. The network ends on the CPU.
    """
    weight = np.ones(len(arrays[0])) if weight is None else weight
    held = np.zeros(len(weight), bool) if held is None else held
    file = _checkpoint(network, [*arrays, weight, held], schedule)
    run = _Run(network, loss, arrays, schedule)
    if file and file.exists():
        run.resume(file)
    while not run.finished:
        run.learn(np.where(held, 0, weight))
        if held.any():
            run.validate(np.flatnonzero(held), weight[held])
        if file:
            run.save(file)
    if run.best:
        network.load_state_dict(run.best)
    network.cpu().eval()
    return run.curves | {"device": run.device.type}


class _Run:
    def __init__(
        self, network: nn.Module, loss: Loss, arrays: Sequence[np.ndarray], schedule: TrainingSchedule
    ) -> None:
        torch.set_num_threads(1)
        torch.backends.cudnn.deterministic = True
        self.on_gpu = usable_gpu() is not None
        self.device = torch.device("cuda" if self.on_gpu else "cpu")
        self.network = network.to(self.device)
        self.loss = loss
        self.schedule = schedule
        self.tensors = [
            torch.as_tensor(np.require(array, requirements=["C", "W"]), device=self.device) for array in arrays
        ]
        self.optimiser = torch.optim.AdamW(
            network.parameters(),
            schedule.learning_rate,
            betas=(schedule.momentum, 0.999),
            weight_decay=schedule.weight_decay,
            fused=True,
        )
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.on_gpu)
        self.generator = torch.Generator(self.device)
        for module in network.modules():
            if isinstance(module, Dropout):
                module.generator = self.generator
        self.curves: dict[str, Any] = {"training": [], "validation": [], "kept": 0}
        self.best: dict[str, Tensor] = {}

    @property
    def finished(self) -> bool:
        done = len(self.curves["training"])
        return done >= self.schedule.epochs or done - self.curves["kept"] >= self.schedule.patience

    def learn(self, weight: np.ndarray) -> None:
        """One epoch. Its randomness follows from the seed and its number, so a resumed run is the same run."""
        schedule = self.schedule
        epoch = len(self.curves["training"]) + 1
        rng = np.random.default_rng([schedule.seed, epoch])
        self.generator.manual_seed(int(rng.integers(2**62)))
        self.network.train()
        total = torch.zeros((), device=self.device)
        for rows in rng.choice(len(weight), (schedule.steps, schedule.batch), p=weight / weight.sum()):
            loss = self._losses(rows).mean()
            self.optimiser.zero_grad()
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimiser)
            self.scaler.update()
            total += loss.detach()
        if not math.isfinite(mean := total.item() / schedule.steps):
            raise ValueError(f"Training diverged in epoch {epoch}: lower learning_rate")
        self.curves["training"].append(mean)
        if not self.best:
            self.curves["kept"] = epoch

    def validate(self, rows: np.ndarray, weight: np.ndarray) -> None:
        self.generator.manual_seed(self.schedule.seed)
        self.network.eval()
        with torch.no_grad():
            parts = [self._losses(rows[at : at + VALIDATED_AT_ONCE]) for at in range(0, len(rows), VALIDATED_AT_ONCE)]
        loss = float(np.average(torch.cat(parts).cpu().numpy(), weights=weight))
        curve = self.curves["validation"]
        if loss < min(curve, default=math.inf):
            self.best = deepcopy(self.network.state_dict())
            self.curves["kept"] = len(curve) + 1
        curve.append(loss)

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        state = {name: getattr(self, name).state_dict() for name in ("network", "optimiser", "scaler")}
        partial = file.with_suffix(f".{id(self)}.partial")
        torch.save({"parts": state, "curves": self.curves, "best": self.best}, partial)
        partial.replace(file)

    def resume(self, file: Path) -> None:
        stored = torch.load(file, map_location=self.device, weights_only=True)
        if len(stored["curves"]["training"]) <= self.schedule.epochs:
            for name, state in stored["parts"].items():
                getattr(self, name).load_state_dict(state)
            self.curves = stored["curves"]
            self.best = stored["best"]

    def _losses(self, rows: np.ndarray) -> Tensor:
        index = torch.as_tensor(rows, device=self.device)
        with torch.autocast(self.device.type, enabled=self.on_gpu):
            return self.loss(self.network, self.generator, *(tensor[index] for tensor in self.tensors)).float()


def _checkpoint(network: nn.Module, arrays: list[np.ndarray], schedule: TrainingSchedule) -> Path | None:
    """A file named for all that the training depends on but its length, so that no other training resumes it."""
    if schedule.checkpoints is None:
        return None
    settings = [getattr(module, name, None) for module in network.modules() for name in ("share", "order")]
    about = [network, settings, replace(schedule, epochs=0, checkpoints=None), usable_gpu() is not None]
    digest = hashlib.sha256(repr(about).encode())
    for array in (*arrays, *(parameter.detach().numpy() for parameter in network.parameters())):
        digest.update(np.ascontiguousarray(array).data)
    return Path(schedule.checkpoints, f"{digest.hexdigest()[:32]}.pt")
