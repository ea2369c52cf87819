"""The published architectures, at a size that suits patches of a few cells and a few dozen deposits."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

# Layers that score one patch, or every patch of a tile at once, with the same weights.
#
# Nothing is padded, so a patch's score reads only the patch. Over a tile, a pooling layer keeps every
# position instead of every second one, and the layers after it spread their taps to match.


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
        self.paths = nn.ModuleList(paths)
        self.add = add

    def forward(self, cells: Tensor) -> Tensor:
        outputs = [path(cells) for path in self.paths]
        smallest = min(outputs, key=lambda output: output.shape[-1])
        outputs = [middle(output, smallest) for output in outputs]
        return sum(outputs[1:], outputs[0]).relu() if self.add else torch.cat(outputs, dim=1)


class Mean(nn.Module):
    """Each channel's mean over a window whose taps may be spread."""

    def __init__(self, side: int, spacing: int) -> None:
        super().__init__()
        self.side = side
        self.spacing = spacing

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
        self.order = order
        self.size = size
        self.identities = nn.Parameter(torch.ones(len(order) // size, width))  # tell one step from another
        self.embed = nn.Linear(size, width)
        self.cell = kind(width, width, batch_first=True)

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
        layers = self.layers
        self.layers = ()
        return nn.Sequential(*layers)

    def conv(self, channels: int, kernel: int = 1, then: type[nn.Module] = nn.ReLU, spread: int = 1) -> None:
        kernel = min(kernel, (self.side - 1) // (2 * spread) * 2 + 1)
        # Dilating a single tap changes nothing, but sends it to oneDNN, which rounds every position alike.
        dilation = self.spacing * spread if kernel > 1 else 1 + self.dense
        if self.flat:
            self.add(nn.Linear(self.channels, channels), then())
        else:
            self.add(nn.Conv2d(self.channels, channels, kernel, dilation=dilation), then())
        self.channels = channels
        self.side = self.side - (kernel - 1) * spread

    def pool(self) -> None:
        """Halve the patch, with windows that cover it exactly."""
        if self.side > 1:
            self.add(nn.MaxPool2d(2 + self.side % 2, stride=1 if self.dense else 2, dilation=self.spacing))
            self.side = self.side // 2
            self.spacing = self.spacing * (2 if self.dense else 1)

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


CNN_STEPS = 4


def lenet(stack: Stack, width: int) -> None:
    stack.conv(width, 5, nn.Tanh)
    stack.pool()
    stack.conv(width, 3, nn.Tanh)
    stack.pool()


def alexnet(stack: Stack, width: int) -> None:
    stack.conv(width, 5)
    stack.pool()
    stack.conv(2 * width, 3)
    stack.conv(width, 3)


def vgg(stack: Stack, width: int) -> None:
    for _ in range(2):
        stack.conv(width, 3)
        stack.conv(width, 3)
        stack.pool()


def googlenet(stack: Stack, width: int) -> None:
    part = max(width // 2, 1)

    def filtered(kernel: int) -> Callable[[Stack], None]:
        def path(branch: Stack) -> None:
            branch.conv(part)
            branch.conv(part, kernel)

        return path

    def pooled(branch: Stack) -> None:
        branch.conv(part)
        branch.widen()

    for _ in range(2):
        stack.branch(lambda branch: branch.conv(part), filtered(3), filtered(5), pooled)
        stack.pool()


def resnet(stack: Stack, width: int) -> None:
    def residual(branch: Stack) -> None:
        branch.conv(width, 3)
        branch.conv(width, 3, nn.Identity)

    stack.conv(width)
    for _ in range(2):
        stack.branch(residual, _skip, add=True)
        stack.pool()


def unet(stack: Stack, width: int) -> None:
    """The coarse level is dilated, not subsampled, so a cell's score does not depend on where a tile starts."""

    def coarse(branch: Stack) -> None:
        branch.widen()
        branch.conv(2 * width, 3, spread=2)
        branch.conv(width)

    stack.conv(width, 3)
    stack.branch(_skip, coarse)
    stack.conv(width, 3)


def cnn_lstm(stack: Stack, width: int) -> None:
    stack.conv(width, 3)
    stack.conv(width, 3)
    stack.pool()
    stack.conv(CNN_STEPS * max(width // CNN_STEPS, 1), 3)


def _skip(branch: Stack) -> None:
    branch.add(nn.Identity())


TRUNKS = {trunk.__name__: trunk for trunk in (lenet, alexnet, vgg, googlenet, resnet, unet, cnn_lstm)}
RECURRENT: dict[str, type[nn.LSTM | nn.GRU]] = {"lstm": nn.LSTM, "gru": nn.GRU}


class ClassifierModule(nn.Module):
    """A body that describes a cell, and a head that turns the description into log-odds."""

    def __init__(self, stack: Stack, name: str, width: int, dropout: float, **options: Any) -> None:
        super().__init__()
        if name in TRUNKS:
            _convolutional(stack, name, width, **options)
        elif name in RECURRENT:
            stack.add(Recurrent(RECURRENT[name], options["order"], 1, width))
            stack.channels = width
        else:
            for _ in range(options["depth"]):
                stack.conv(width)
        self.body = stack.cut()
        self.width = stack.channels
        stack.add(Dropout(dropout))
        stack.conv(1, then=nn.Identity)
        self.head = stack.cut()

    def forward(self, cells: Tensor) -> Tensor:
        return self.head(self.body(cells))


def _convolutional(stack: Stack, name: str, width: int, attention: bool) -> None:
    if stack.channels > width:  # Mixing many layers into a few first saves most of the work.
        stack.conv(width, then=nn.Identity)
    TRUNKS[name](stack, width)
    stack.gather(attention)
    if name == "cnn_lstm":
        stack.add(Recurrent(nn.LSTM, list(range(stack.channels)), stack.channels // CNN_STEPS, width))
        stack.channels = width
    else:
        stack.conv(width)


class AutoencoderModule(nn.Module):
    """Scores a cell by the logarithm of how badly it is rebuilt from a few codes."""

    def __init__(self, stack: Stack, width: int, codes: int) -> None:
        super().__init__()
        inputs = stack.channels
        self.encoder = _coder(stack, width, codes)
        self.decoder = _coder(stack, width, inputs)
        self.mean = stack.mean()

    def codes(self, cells: Tensor) -> Tensor:
        return self.encoder(cells)

    def errors(self, cells: Tensor, shown: Tensor | None = None) -> Tensor:
        """Each layer's squared error, when the cells are rebuilt from themselves or from what is `shown`."""
        return self.mean(_squared_error(self.decoder(self.encoder(cells if shown is None else shown)), cells))

    def forward(self, cells: Tensor) -> Tensor:
        return _log_mean(self.errors(cells))


class GanomalyModule(AutoencoderModule):
    """An autoencoder that is trained against a critic, and encodes its reconstruction again.

    As published, the score is the distance between the two codes. That is blind to whatever the first
    encoder discards, so the reconstruction's error is added.
    """

    def __init__(self, stack: Stack, width: int, codes: int) -> None:
        super().__init__(stack, width, codes)
        self.critic = _coder(copy(stack), width, width)
        self.critic_head = nn.Sequential(nn.LeakyReLU(0.2), nn.Conv2d(width, 1, 1))
        self.second_encoder = _coder(stack, width, codes)
        self.code_mean = stack.mean()

    def forward(self, cells: Tensor) -> Tensor:
        codes = self.encoder(cells)
        rebuilt = self.decoder(codes)
        again = self.second_encoder(rebuilt)
        drift = self.code_mean(_squared_error(again, codes)).mean(dim=1, keepdim=True)
        return _log_mean(self.mean(_squared_error(rebuilt, cells)) + drift)


def _coder(stack: Stack, width: int, outputs: int) -> nn.Sequential:
    stack.conv(width, 3, nn.Tanh)
    stack.conv(outputs, 1, nn.Identity)
    return stack.cut()


def _squared_error(made: Tensor, wanted: Tensor) -> Tensor:
    return (made - middle(wanted, made)).square()


def _log_mean(errors: Tensor) -> Tensor:
    return (errors.mean(dim=1, keepdim=True) + 1e-3).log()


def build(name: str, inputs: int, reach: int, dense: bool = False, **options: Any) -> nn.Module:
    """A network whose weights are yet to be set. A dense one takes a padded tile in place of a patch."""
    stack = Stack(inputs, 2 * reach + 1, dense, flat=not reach)
    if name in ("autoencoder", "ganomaly"):
        return (GanomalyModule if name == "ganomaly" else AutoencoderModule)(stack, **options)
    return ClassifierModule(stack, name, **options)
