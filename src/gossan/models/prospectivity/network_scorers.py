"""Trained networks, which score on the calling thread's one core."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import product
from typing import Any, cast

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from gossan.models.networks.architectures import build
from gossan.models.prospectivity.scorers import Scorer, Standardised, Wrapper
from gossan.models.windows import in_batches, over_window

BLOCK = 64  # cells on a side; small enough that a block's activations stay in the cache
STEPS = 64  # along the path of integrated gradients


@dataclass(frozen=True, eq=False)
class Network(Scorer):
    """A network over standard scores. Contributions are integrated gradients from the median cell."""

    design: dict[str, Any]  # the arguments of `build`
    names: list[str]  # of its inputs
    weights: np.ndarray

    @classmethod
    def of(cls, module: torch.nn.Module, design: dict[str, Any], names: list[str]) -> Network:
        return cls(design, names, parameters_to_vector(module.parameters()).detach().numpy())

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    def inputs(self) -> int:
        return len(self.names)

    @property
    def reach(self) -> int:
        return self.design["reach"]

    def module(self, dense: bool = False) -> torch.nn.Module:
        """A new copy of the network."""
        module = build(**self.design, dense=dense)
        parameters = list(module.parameters())
        parts = torch.tensor(self.weights).split([each.numel() for each in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.data.copy_(part.view_as(parameter))
        return module

    def output(self, method: str, X: np.ndarray) -> np.ndarray:
        """What one of the network's methods makes of each row, as (rows, outputs)."""
        run = partial(_run, getattr(self._for_rows, method))
        return in_batches(lambda batch: run(batch).reshape(len(batch), -1), X, 64 if self.reach else 1024)

    @cached_property
    def _for_rows(self) -> torch.nn.Module:
        return self.module().eval().requires_grad_(False)

    @cached_property
    def _for_tiles(self) -> torch.nn.Module:
        return self.module(dense=True).eval().requires_grad_(False)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.output("forward", X)[:, 0].astype(float)

    def _score_tile(self, tile: np.ndarray) -> np.ndarray:
        """Neighbouring patches share their convolutions. Blocks have one shape, so they all round alike."""
        if not self.reach:
            return super()._score_tile(tile)
        side = BLOCK + 2 * self.reach
        scores = np.empty(np.subtract(tile.shape[1:], 2 * self.reach))
        for top, left in product(*(range(0, length, BLOCK) for length in scores.shape)):
            part = tile[:, top : top + side, left : left + side]
            out = scores[top : top + BLOCK, left : left + BLOCK]
            block = np.zeros((1, len(tile), side, side), np.float32)
            block[0, :, : part.shape[1], : part.shape[2]] = part
            out[:] = _run(self._for_tiles, block)[0, 0, : out.shape[0], : out.shape[1]]
        return scores

    def _contributions(self, X: np.ndarray) -> np.ndarray:
        parts = in_batches(self._integrated_gradients, X, 4 if self.reach else 32).astype(float)
        # The quadrature's small remainder is shared out by size, so that the parts sum to the score.
        remainder = self._score(X) - self._score(np.zeros((1, *X.shape[1:]), np.float32)) - parts.sum(axis=1)
        sizes = np.abs(parts) + 1e-30
        return parts + remainder[:, None] * sizes / sizes.sum(axis=1, keepdims=True)

    def _integrated_gradients(self, X: np.ndarray) -> np.ndarray:
        torch.set_num_threads(1)
        along = (np.arange(STEPS, dtype=np.float32) + 0.5) / STEPS
        path = torch.from_numpy(np.multiply.outer(along, X)).requires_grad_()
        (gradients,) = torch.autograd.grad(self._for_rows(path.flatten(0, 1)).sum(), path)
        return (gradients.mean(dim=0).numpy() * X).sum(axis=over_window(X))


def _run(network: Any, batch: np.ndarray) -> np.ndarray:
    torch.set_num_threads(1)
    cells = torch.from_numpy(batch)
    with torch.no_grad():
        return network(cells.contiguous(memory_format=torch.channels_last) if batch.ndim == 4 else cells).numpy()


# A model that also reads what an autoencoder makes of each cell.


@dataclass(frozen=True, eq=False)
class Joined(Wrapper):
    encoder: Standardised
    encoded: list[int]  # the inputs that the autoencoder reads
    outputs: list[str]  # "codes", "errors" or both
    given: int

    @property
    def inputs(self) -> int:
        return self.given

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.inner.score(self._extended(X))

    def _score_tile(self, tile: np.ndarray) -> np.ndarray:
        return self.inner.score_tile(self._extended(tile[None])[0])

    def _extended(self, X: np.ndarray) -> np.ndarray:
        return np.concatenate([X, encodings(self.encoder, X[:, self.encoded], self.outputs)], axis=1)


def encodings(encoder: Scorer, X: np.ndarray, outputs: list[str]) -> np.ndarray:
    """The codes or the errors of every cell in X, windows included, along X's axis of inputs."""
    scaled = cast(Standardised, encoder)
    cells = np.moveaxis(scaled.scale.apply(X), 1, -1)
    table = cells.reshape(-1, cells.shape[-1])
    made = np.hstack([cast(Network, scaled.inner).output(name, table) for name in outputs])
    return np.moveaxis(made.reshape(*cells.shape[:-1], made.shape[1]), -1, 1)
