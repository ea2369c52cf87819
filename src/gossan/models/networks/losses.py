"""What networks learn to do. Each function gives one loss for each row of a batch."""

from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.func import functional_call
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from gossan.models.networks.layers import middle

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
    real, again = middle(cells, rebuilt), network.second_encoder(rebuilt)
    seen = network.critic(real)
    return (
        CONTEXT_WEIGHT * _each((rebuilt - real).abs())
        + _each((again - middle(codes, again)).square())
        + _each((frozen(network.critic, rebuilt) - seen.detach()).square())
        + criticism(network.verdict(seen), network.verdict(network.critic(rebuilt.detach())))
    )


def criticism(real: Tensor, fake: Tensor) -> Tensor:
    """A critic's loss, given its log-odds that real and fake rows are real."""
    return _each(softplus(-real) + softplus(fake))


def frozen(network: nn.Module, cells: Tensor) -> Tensor:
    """Run a network without teaching it, which lets two adversaries share one loss and one optimiser."""
    return functional_call(network, {name: each.detach() for name, each in network.named_parameters()}, cells)


def _each(losses: Tensor) -> Tensor:
    return losses.float().flatten(1).mean(dim=1)
