import numpy as np
import pytest
import torch

from gossan.models.networks.architectures import build
from gossan.models.networks.losses import classification
from gossan.models.networks.training import TrainingSchedule, initialised, train

X = np.random.default_rng(0).normal(size=(300, 6)).astype("f4")
DEPOSIT = X[:, 0] > 0.5


def perceptron():
    return initialised(build("mlp", 6, 0, width=64, dropout=0.2, depth=2), seed=0)


def test_training_stops_early_and_keeps_the_best_epoch():
    y = np.arange(300) % 2 == 0
    held = np.arange(300) >= 100
    network = perceptron()
    curves = train(network, classification, [X, y], TrainingSchedule(epochs=50, patience=3), held=held)
    assert len(curves["validation"]) == len(curves["training"]) == curves["kept"] + 3
    loss = classification(network, None, torch.from_numpy(X[held]), torch.from_numpy(y[held])).mean().item()
    assert loss == pytest.approx(min(curves["validation"]), rel=1e-4)  # a GPU judges in half precision


def test_an_interrupted_training_resumes_to_the_same_network(tmp_path):
    def trained(folder, stop=None, y=DEPOSIT):
        network = perceptron()
        batches = []

        def loss(*given):
            batches.extend([1] * network.training)
            if len(batches) == stop:
                raise KeyboardInterrupt
            return classification(*given)

        schedule = TrainingSchedule(epochs=6, steps=4, checkpoints=folder)
        curves = train(network, loss, [X, y], schedule, held=np.arange(300) < 60)
        return len(batches), curves, [each.tolist() for each in network.parameters()]

    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path, stop=4 * 4 + 2)
    assert trained(tmp_path) == (2 * 4, *trained(None)[1:])
    assert trained(tmp_path, y=~DEPOSIT)[0] == 6 * 4
