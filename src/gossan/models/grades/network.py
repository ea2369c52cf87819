"""A reconstruction of the paper's convolutional network, which gives its 400 features but not its layers.

Two ReLU convolutions run down the five zones around a metre, and feed one softmax for each element.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Generator, Tensor, nn

from gossan.models.devices import Hardware, network_hardware
from gossan.models.grades.model import balancing, class_of, class_shares, soft_exceedance
from gossan.models.networks.architectures import Dropout
from gossan.models.networks.training import TrainingSchedule, initialised, train
from gossan.models.storage import read_arrays, write_arrays
from gossan.models.windows import in_batches

ZONES = 5
MIXTURES = 48
CHANNELS = 80
MOST_CLASSES = 4
STEPS = 25
BATCH = 128
PASSES = 12  # over the metres, by default
EPOCHS = (4, 32)  # the fewest and the most that those passes may take
AT_ONCE = 1024
WEIGHTS = "network.npz"


class GradeModule(nn.Module):
    centre: Tensor
    scale: Tensor
    unused: Tensor

    def __init__(self, minerals: int, cutoffs: Sequence[np.ndarray]) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(minerals))
        self.register_buffer("scale", torch.ones(minerals))
        beyond = torch.arange(MOST_CLASSES) > torch.tensor([len(each) for each in cutoffs])[:, None]
        self.register_buffer("unused", beyond * -1e4, persistent=False)
        self.mix = nn.Linear(minerals, MIXTURES)
        self.along = nn.Linear(3 * MIXTURES, CHANNELS)
        self.dropout = Dropout(0.1)
        self.heads = nn.Linear(ZONES * CHANNELS, beyond.numel())

    def forward(self, roots: Tensor) -> Tensor:
        """From square roots of X, log-probabilities as (metres, elements, classes).

        Convolutions so short are quickest as matrix products.
        """
        mixed = self.dropout(self.mix(((roots - self.centre) * self.scale).nan_to_num()).relu())
        padded = nn.functional.pad(mixed, (0, 0, 1, 1))
        features = self.along(torch.cat([padded[:, :-2], mixed, padded[:, 2:]], dim=2)).relu().flatten(1)
        return (self.heads(features).float().unflatten(1, self.unused.shape) + self.unused).log_softmax(dim=2)


@dataclass(frozen=True)
class GradeNetwork:
    layers: GradeModule
    hardware: Hardware | None = None  # that trained it, which a stored network does not record

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        grades: np.ndarray,
        cutoffs: Sequence[np.ndarray],
        seed: int,
        epochs: int | None = None,
        checkpoints: Path | None = None,
    ) -> GradeNetwork:
        layers = initialised(GradeModule(X.shape[2], cutoffs), seed)
        roots = np.sqrt(X)
        known = np.ma.masked_invalid(roots[:, 2])
        layers.centre[:] = torch.from_numpy(known.mean(axis=0).filled(0))
        layers.scale[:] = torch.from_numpy(1 / (known.std(axis=0).filled(0) + 0.05))  # a trace stays a trace
        targets = np.stack([_target(*each) for each in zip(grades.T, cutoffs, strict=True)], axis=1)
        # Rare classes are drawn more often, and then weigh less, so that every batch holds some.
        drawn = np.sqrt(targets.sum(axis=(1, 2))) + 1e-9
        targets *= (drawn.mean() / drawn)[:, None, None]
        epochs = epochs or int(np.clip(PASSES * len(X) // (STEPS * BATCH), *EPOCHS))
        brisk = TrainingSchedule(epochs - epochs // 4, STEPS, BATCH, 0.004, 0.1, seed=seed, checkpoints=checkpoints)
        for schedule in (brisk, replace(brisk, epochs=epochs // 4, learning_rate=0.0005, seed=seed + 1)):
            train(layers, _loss, [roots, targets], schedule, drawn.astype(float))
        del layers.dropout.generator  # it may belong to a GPU, and the network may travel to a machine with none
        return cls(layers, network_hardware())

    def scores(self, X: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Log-odds of reaching each cut-off at balanced classes, as (metres, cut-offs)."""
        torch.set_num_threads(1)
        return in_batches(self._log_odds, np.asarray(X, np.float32), AT_ONCE)

    @torch.no_grad()
    def _log_odds(self, batch: np.ndarray) -> np.ndarray:
        shares = self.layers(torch.from_numpy(np.sqrt(batch))).clamp(min=-20).exp()
        below = shares.cumsum(2)[..., :-1]
        above = shares.flip(2).cumsum(2).flip(2)[..., 1:]
        return (above / below).log()[:, self.layers.unused[:, 1:] == 0].numpy()

    def save(self, folder: Path) -> None:
        write_arrays(folder / WEIGHTS, {name: values.numpy() for name, values in self.layers.state_dict().items()})

    @classmethod
    def load(cls, folder: Path, cutoffs: Sequence[np.ndarray]) -> GradeNetwork:
        weights = {name: torch.from_numpy(values) for name, values in read_arrays(folder / WEIGHTS).items()}
        layers = GradeModule(len(weights["centre"]), cutoffs)
        layers.load_state_dict(weights)
        return cls(layers.eval())


def _target(grades: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """Each metre's share in each class, times the weight that balances the classes. Zero without an assay."""
    target = np.zeros((len(grades), MOST_CLASSES), np.float32)
    assayed = ~np.isnan(grades)
    weight = balancing(class_of(grades[assayed], cutoffs))
    target[assayed, : len(cutoffs) + 1] = class_shares(soft_exceedance(grades[assayed], cutoffs)) * weight[:, None]
    return target


def _loss(layers: nn.Module, generator: Generator, roots: Tensor, target: Tensor) -> Tensor:
    """Half of the metres are turned upside down: the paper's augmentation along one direction."""
    turned = torch.rand((len(roots), 1, 1), generator=generator, device=roots.device) < 0.5
    return -(layers(torch.where(turned, roots.flip(1), roots)) * target).sum(dim=2).mean(dim=1)
