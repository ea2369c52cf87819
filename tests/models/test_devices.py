import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from gossan.models import devices
from gossan.models.prospectivity.composition import make_model


@pytest.fixture
def card(monkeypatch):
    """Makes torch report a card, whose kernels then run on the processor or, given an error, fail."""
    ones = torch.ones

    def install(error=None):
        def on_card(*shape, device=None, **others):
            if device == "cuda" and error:
                raise RuntimeError(error)
            return ones(*shape, **others)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Some Card")
        monkeypatch.setattr(torch, "ones", on_card)

    torch.optim.AdamW(torch.nn.Linear(1, 1).parameters())  # torch sets itself up here, and asks about cards
    devices._probe.cache_clear()
    yield install
    devices._probe.cache_clear()


def test_a_card_that_runs_a_kernel_is_named(card):
    card()
    assert devices.network_hardware() == devices.Hardware(device="Some Card", torch=torch.__version__)


def test_a_card_without_kernels_falls_back_to_the_processor_with_one_warning(card, caplog):
    card("CUDA error: no kernel image is available for execution on the device\nCompile with other flags")
    X = np.random.default_rng(0).normal(size=(60, 3))
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda _: make_model("mlp", {"epochs": 1}).fit(X, X[:, 0] > 0), range(3)))
    assert {model.hardware_ for model in models} == {devices.Hardware(device="cpu", torch=torch.__version__)}
    (warning,) = [record.getMessage() for record in caplog.records if record.name == devices.__name__]
    assert "no kernel image" in warning


def test_importing_it_loads_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, gossan.models.devices; assert 'torch' not in sys.modules"], check=True
    )
