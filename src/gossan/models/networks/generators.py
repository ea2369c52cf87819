"""Networks that make new rows like given ones. Rows are flat standard scores."""

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import softplus

from gossan.models.networks.architectures import build
from gossan.models.networks.losses import criticism, frozen, reconstruction
from gossan.models.networks.training import Schedule, initialised, train

WIDTH, NOISE, CODES = 64, 16, 16
CODE_NOISE = 0.3  # of each code's deviation


def redrawn(table: np.ndarray, weight: np.ndarray, sources: np.ndarray, seed: int) -> np.ndarray:
    """Rows decoded from the slightly disturbed codes of the source rows."""
    network = initialised(build("autoencoder", table.shape[1], 0, width=WIDTH, codes=CODES), seed)
    train(network, reconstruction, [table], Schedule(epochs=20, seed=seed), weight)
    with torch.no_grad():
        codes = network.encoder(torch.from_numpy(table[sources]))
        noise = torch.randn(codes.shape, generator=torch.Generator().manual_seed(seed))
        return network.decoder(codes + CODE_NOISE * codes.std(dim=0) * noise).numpy()


class Gan(nn.Module):
    """A conditional GAN whose generator adds to a starting row."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.maker, self.critic = _perceptron(inputs + NOISE + 1, inputs), _perceptron(inputs + 1, 1)

    def forward(self, starts: Tensor, label: Tensor, generator: Generator) -> Tensor:
        noise = torch.randn((len(starts), NOISE), generator=generator, device=starts.device)
        return starts + self.maker(torch.cat([starts, noise, label], dim=1))


def generated(
    table: np.ndarray, starts: np.ndarray, deposit: np.ndarray, weight: np.ndarray, sources: np.ndarray, seed: int
) -> np.ndarray:
    """Rows of the source rows' classes, which a GAN makes from those rows' `starts`."""
    gan, label = initialised(Gan(table.shape[1]), seed), np.where(deposit, 1, -1).astype(np.float32)[:, None]
    schedule = Schedule(epochs=40, learning_rate=0.001, momentum=0.5, seed=seed)
    train(gan, _contest, [table, starts, label], schedule, weight)
    with torch.no_grad():
        given = (torch.from_numpy(each[sources]) for each in (starts, label))
        return gan(*given, torch.Generator().manual_seed(seed)).numpy()


def _contest(gan: Gan, generator: Generator, real: Tensor, starts: Tensor, label: Tensor) -> Tensor:
    fake = torch.cat([gan(starts, label, generator), label], dim=1)
    judged = criticism(gan.critic(torch.cat([real, label], dim=1)), gan.critic(fake.detach()))
    return judged + softplus(-frozen(gan.critic, fake)).flatten()


def _perceptron(inputs: int, outputs: int) -> nn.Sequential:
    hidden = (nn.Linear(inputs, WIDTH), nn.LeakyReLU(0.2), nn.Linear(WIDTH, WIDTH), nn.LeakyReLU(0.2))
    return nn.Sequential(*hidden, nn.Linear(WIDTH, outputs))
