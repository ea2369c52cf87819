"""Where networks train. torch is imported only when a function here is called."""

import logging
import threading
import warnings
from functools import cache

from pydantic import BaseModel, ConfigDict

log = logging.getLogger(__name__)
_probing = threading.Lock()  # folds train side by side, and must not each probe and warn


class Hardware(BaseModel):
    """What trained a model."""

    model_config = ConfigDict(frozen=True)

    device: str = "cpu"  # or the card's name
    torch: str | None = None  # its version, if the model has a network


def usable_gpu() -> str | None:
    """The card's name, if torch can really run a kernel on it."""
    with _probing:
        return _probe()


def network_hardware() -> Hardware:
    """What trains a network in this process."""
    import torch

    return Hardware(device=usable_gpu() or "cpu", torch=str(torch.__version__))


@cache
def _probe() -> str | None:
    """torch calls a card available even when its build has no kernels for it, so one is run."""
    import torch

    if not torch.cuda.is_available():
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # torch's own would repeat the one below
            ones = torch.ones((8, 8), device="cuda")
            (ones @ ones).sum().item()
            return torch.cuda.get_device_name()
    except RuntimeError as error:
        reason = str(error).strip().partition("\n")[0]
        log.warning("torch %s cannot use this GPU (%s), so networks train on the CPU.", torch.__version__, reason)
        return None
