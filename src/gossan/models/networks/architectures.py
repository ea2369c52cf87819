"""The published architectures, at a size that suits patches of a few cells and a few dozen deposits."""

from collections.abc import Callable
from copy import copy
from typing import Any

from torch import Tensor, nn

from gossan.models.networks.layers import Dropout, Recurrent, Stack, middle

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


class Classifier(nn.Module):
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
        self.body, self.width = stack.cut(), stack.channels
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


class Autoencoder(nn.Module):
    """Scores a cell by the logarithm of how badly it is rebuilt from a few codes."""

    def __init__(self, stack: Stack, width: int, codes: int) -> None:
        super().__init__()
        inputs = stack.channels
        self.encoder, self.decoder = _coder(stack, width, codes), _coder(stack, width, inputs)
        self.mean = stack.mean()

    def codes(self, cells: Tensor) -> Tensor:
        return self.encoder(cells)

    def errors(self, cells: Tensor, shown: Tensor | None = None) -> Tensor:
        """Each layer's squared error, when the cells are rebuilt from themselves or from what is `shown`."""
        return self.mean(_squared_error(self.decoder(self.encoder(cells if shown is None else shown)), cells))

    def forward(self, cells: Tensor) -> Tensor:
        return _log_mean(self.errors(cells))


class Ganomaly(Autoencoder):
    """An autoencoder that is trained against a critic, and encodes its reconstruction again.

    As published, the score is the distance between the two codes. That is blind to whatever the first
    encoder discards, so the reconstruction's error is added.
    """

    def __init__(self, stack: Stack, width: int, codes: int) -> None:
        super().__init__(stack, width, codes)
        self.critic = _coder(copy(stack), width, width)
        self.verdict = nn.Sequential(nn.LeakyReLU(0.2), nn.Conv2d(width, 1, 1))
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
        return (Ganomaly if name == "ganomaly" else Autoencoder)(stack, **options)
    return Classifier(stack, name, **options)
