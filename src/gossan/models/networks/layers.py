"""Layers that score one patch, or every patch of a tile at once, with the same weights.

Nothing is padded, so a patch's score reads only the patch. Over a tile, a pooling layer keeps every
position instead of every second one, and the layers after it spread their taps to match.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn


def middle(cells: Tensor, like: Tensor) -> Tensor:
    """Crop to another tensor's height and width."""
    if cells.ndim == 2:
        return cells
    rim = (cells.shape[-1] - like.shape[-1]) // 2
    return cells[..., rim : cells.shape[-2] - rim, rim : cells.shape[-1] - rim]


class Dropout(nn.Module):
    """Dropout from the training loop's own generator, since models that train side by side share torch's."""

    generator: torch.Generator

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, cells: Tensor) -> Tensor:
        if not self.training or not self.share:
            return cells
        kept = torch.rand(cells.shape, generator=self.generator, device=cells.device) >= self.share
        return cells * kept / (1 - self.share)


class Branches(nn.Module):
    """Parallel paths, cropped to the smallest, then added or stacked."""

    def __init__(self, paths: list[nn.Module], add: bool) -> None:
        super().__init__()
        self.paths, self.add = nn.ModuleList(paths), add

    def forward(self, cells: Tensor) -> Tensor:
        outputs = [path(cells) for path in self.paths]
        smallest = min(outputs, key=lambda output: output.shape[-1])
        outputs = [middle(output, smallest) for output in outputs]
        return sum(outputs[1:], outputs[0]).relu() if self.add else torch.cat(outputs, dim=1)


class Mean(nn.Module):
    """Each channel's mean over a window whose taps may be spread."""

    def __init__(self, side: int, spacing: int) -> None:
        super().__init__()
        self.side, self.spacing = side, spacing

    def forward(self, cells: Tensor) -> Tensor:
        if self.side == 1:
            return cells
        taps = cells.new_full((cells.shape[1], 1, self.side, self.side), self.side**-2)
        return nn.functional.conv2d(cells, taps, dilation=self.spacing, groups=cells.shape[1])


class Attention(nn.Module):
    """Squeeze and excitation of the last feature maps.

    `gather` keeps channels apart, so gating after it equals gating before it, and tiles stay dense.
    """

    def __init__(self, gather: nn.Module, squeeze: Mean, channels: int) -> None:
        super().__init__()
        narrow = max(channels // 4, 2)
        self.gather = gather
        self.gate = nn.Sequential(
            squeeze, nn.Conv2d(channels, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, channels, 1), nn.Sigmoid()
        )

    def forward(self, cells: Tensor) -> Tensor:
        return self.gather(cells) * 2 * self.gate(cells)


class Recurrent(nn.Module):
    """Read each cell's channels as a sequence, `size` at a step, and give the mean of the states."""

    def __init__(self, kind: type[nn.LSTM | nn.GRU], order: list[int], size: int, width: int) -> None:
        super().__init__()
        self.order, self.size = order, size
        self.identities = nn.Parameter(torch.ones(len(order) // size, width))  # tell one step from another
        self.embed, self.cell = nn.Linear(size, width), kind(width, width, batch_first=True)

    def forward(self, cells: Tensor) -> Tensor:
        last = cells.movedim(1, -1)[..., self.order]
        steps = self.embed(last.reshape(-1, len(self.identities), self.size)) * self.identities
        return self.cell(steps)[0].mean(dim=1).reshape(*last.shape[:-1], -1).movedim(-1, 1)


@dataclass
class Stack:
    """Builds a network layer by layer. Kernels shrink to fit what is left of the patch, so any reach works."""

    channels: int
    side: int
    dense: bool
    flat: bool  # whether rows are plain vectors
    spacing: int = 1
    layers: tuple[nn.Module, ...] = ()

    def add(self, *layers: nn.Module) -> None:
        self.layers += layers

    def cut(self) -> nn.Sequential:
        """The layers since the last cut."""
        layers, self.layers = self.layers, ()
        return nn.Sequential(*layers)

    def conv(self, channels: int, kernel: int = 1, then: type[nn.Module] = nn.ReLU, spread: int = 1) -> None:
        kernel = min(kernel, (self.side - 1) // (2 * spread) * 2 + 1)
        # Dilating a single tap changes nothing, but sends it to oneDNN, which rounds every position alike.
        dilation = self.spacing * spread if kernel > 1 else 1 + self.dense
        if self.flat:
            self.add(nn.Linear(self.channels, channels), then())
        else:
            self.add(nn.Conv2d(self.channels, channels, kernel, dilation=dilation), then())
        self.channels, self.side = channels, self.side - (kernel - 1) * spread

    def pool(self) -> None:
        """Halve the patch, with windows that cover it exactly."""
        if self.side > 1:
            self.add(nn.MaxPool2d(2 + self.side % 2, stride=1 if self.dense else 2, dilation=self.spacing))
            self.side, self.spacing = self.side // 2, self.spacing * (2 if self.dense else 1)

    def widen(self) -> None:
        """Pool without dropping any position."""
        if self.side >= 3:
            self.add(nn.MaxPool2d(3, stride=1, dilation=self.spacing))
            self.side -= 2

    def branch(self, *paths: Callable[["Stack"], object], add: bool = False) -> None:
        stacks = [replace(self, layers=()) for _ in paths]
        for path, stack in zip(paths, stacks, strict=True):
            path(stack)
        self.add(Branches([stack.cut() for stack in stacks], add))
        self.channels = stacks[0].channels if add else sum(stack.channels for stack in stacks)
        self.side = min(stack.side for stack in stacks)

    def gather(self, attention: bool) -> None:
        """Reduce what is left of the patch to one cell, with learned weights for each channel's positions."""
        gather = nn.Conv2d(self.channels, self.channels, self.side, dilation=self.spacing, groups=self.channels)
        self.add(Attention(gather, Mean(self.side, self.spacing), self.channels) if attention else gather)
        self.side = 1

    def mean(self) -> Mean:
        return Mean(self.side, self.spacing)
