"""What networks learn to do, and the networks that make new rows. A loss gives one value for each row of a batch."""

from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.func import functional_call
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from gossan.models.networks.architectures import build, middle
from gossan.models.networks.training import TrainingSchedule, initialised, train

HIDDEN_SHARE = 0.3
CONTEXT_WEIGHT = 50  # of GANomaly's reconstruction, as published


def classification(network: nn.Module, _: Generator, cells: Tensor, deposit: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(network(cells).flatten().float(), deposit.float(), reduction="none")


def restoration(pair: Any, generator: Generator, cells: Tensor) -> Tensor:
    """Pre-training: hide some layers, and recover the middle cell from what a classifier's body makes of the rest."""
    body, decoder = pair
    shown = torch.rand(cells.shape[:2], generator=generator, device=cells.device) >= HIDDEN_SHARE
    described = body(cells * shown.reshape(*shown.shape, *[1] * (cells.ndim - 2)))
    return _each((decoder(described.flatten(1)) - middle(cells, described).flatten(1)).square())


def reconstruction(network: Any, _: Generator, cells: Tensor) -> Tensor:
    return _each(network.errors(cells))


def ganomaly(network: Any, _: Generator, cells: Tensor) -> Tensor:
    codes = network.encoder(cells)
    rebuilt = network.decoder(codes)
    real = middle(cells, rebuilt)
    again = network.second_encoder(rebuilt)
    seen = network.critic(real)
    return (
        CONTEXT_WEIGHT * _each((rebuilt - real).abs())
        + _each((again - middle(codes, again)).square())
        + _each((frozen(network.critic, rebuilt) - seen.detach()).square())
        + critic_loss(network.critic_head(seen), network.critic_head(network.critic(rebuilt.detach())))
    )


def critic_loss(real: Tensor, fake: Tensor) -> Tensor:
    """A critic's loss, given its log-odds that real and fake rows are real."""
    return _each(softplus(-real) + softplus(fake))


def frozen(network: nn.Module, cells: Tensor) -> Tensor:
    """Run a network without training it, which lets two adversaries share one loss and one optimiser."""
    return functional_call(network, {name: each.detach() for name, each in network.named_parameters()}, cells)


def _each(losses: Tensor) -> Tensor:
    return losses.float().flatten(1).mean(dim=1)


# Networks that make new rows like given ones. Rows are flat standard scores.

WIDTH = 64
NOISE = 16
CODES = 16
CODE_NOISE = 0.3  # of each code's deviation


def redrawn(table: np.ndarray, weight: np.ndarray, sources: np.ndarray, seed: int) -> np.ndarray:
    """Rows decoded from the slightly disturbed codes of the source rows."""
    network = initialised(build("autoencoder", table.shape[1], 0, width=WIDTH, codes=CODES), seed)
    train(network, reconstruction, [table], TrainingSchedule(epochs=20, seed=seed), weight)
    with torch.no_grad():
        codes = network.encoder(torch.from_numpy(table[sources]))
        noise = torch.randn(codes.shape, generator=torch.Generator().manual_seed(seed))
        return network.decoder(codes + CODE_NOISE * codes.std(dim=0) * noise).numpy()


class Gan(nn.Module):
    """A conditional GAN whose generator adds to a starting row."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.maker = _perceptron(inputs + NOISE + 1, inputs)
        self.critic = _perceptron(inputs + 1, 1)

    def forward(self, starts: Tensor, label: Tensor, generator: Generator) -> Tensor:
        noise = torch.randn((len(starts), NOISE), generator=generator, device=starts.device)
        return starts + self.maker(torch.cat([starts, noise, label], dim=1))


def generated(
    table: np.ndarray, starts: np.ndarray, deposit: np.ndarray, weight: np.ndarray, sources: np.ndarray, seed: int
) -> np.ndarray:
    """Rows of the source rows' classes, which a GAN makes from those rows' `starts`."""
    gan = initialised(Gan(table.shape[1]), seed)
    label = np.where(deposit, 1, -1).astype(np.float32)[:, None]
    schedule = TrainingSchedule(epochs=40, learning_rate=0.001, momentum=0.5, seed=seed)
    train(gan, _adversarial_loss, [table, starts, label], schedule, weight)
    with torch.no_grad():
        given = (torch.from_numpy(each[sources]) for each in (starts, label))
        return gan(*given, torch.Generator().manual_seed(seed)).numpy()


def _adversarial_loss(gan: Gan, generator: Generator, real: Tensor, starts: Tensor, label: Tensor) -> Tensor:
    fake = torch.cat([gan(starts, label, generator), label], dim=1)
    judged = critic_loss(gan.critic(torch.cat([real, label], dim=1)), gan.critic(fake.detach()))
    return judged + softplus(-frozen(gan.critic, fake)).flatten()


def _perceptron(inputs: int, outputs: int) -> nn.Sequential:
    hidden = (nn.Linear(inputs, WIDTH), nn.LeakyReLU(0.2), nn.Linear(WIDTH, WIDTH), nn.LeakyReLU(0.2))
    return nn.Sequential(*hidden, nn.Linear(WIDTH, outputs))
