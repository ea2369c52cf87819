"""Estimators, their validation, and fast scoring: arrays in, arrays out.

Each kind of job has a package here. They share `splitters`, `calibration`, `metrics`, `storage` and `devices`.
This package imports no other part of Gossan, and loads a learning library only when a model needs it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gossan.models.prospectivity.rows import InputColumn
    from gossan.models.prospectivity.scorers import Scorer, load_scorer
    from gossan.models.trees import CompiledTrees
    from gossan.models.windows import patches_at

__all__ = ["MODELS", "CompiledTrees", "InputColumn", "Scorer", "estimator", "load_scorer", "patches_at"]

HOMES = {
    "CompiledTrees": "gossan.models.trees",
    "InputColumn": "gossan.models.prospectivity.rows",
    "Scorer": "gossan.models.prospectivity.scorers",
    "load_scorer": "gossan.models.prospectivity.scorers",
    "patches_at": "gossan.models.windows",
}
MODELS = {
    "auto": "gossan.models.prospectivity.classical:Auto",
    "fuzzy": "gossan.models.prospectivity.fuzzy:Fuzzy",
    "weights_of_evidence": "gossan.models.prospectivity.evidence:WeightsOfEvidence",
    "information_value": "gossan.models.prospectivity.evidence:InformationValue",
    "logistic": "gossan.models.prospectivity.classical:Logistic",
    "svm": "gossan.models.prospectivity.classical:SupportVectors",
    "random_forest": "gossan.models.prospectivity.classical:RandomForest",
    "boosted_trees": "gossan.models.prospectivity.classical:BoostedTrees",
    "mlp": "gossan.models.prospectivity.neural:Perceptron",
    "lenet": "gossan.models.prospectivity.neural:LeNet",
    "alexnet": "gossan.models.prospectivity.neural:AlexNet",
    "vgg": "gossan.models.prospectivity.neural:Vgg",
    "googlenet": "gossan.models.prospectivity.neural:GoogLeNet",
    "resnet": "gossan.models.prospectivity.neural:ResNet",
    "unet": "gossan.models.prospectivity.neural:UNet",
    "lstm": "gossan.models.prospectivity.neural:Lstm",
    "gru": "gossan.models.prospectivity.neural:Gru",
    "cnn_lstm": "gossan.models.prospectivity.neural:CnnLstm",
    "autoencoder": "gossan.models.prospectivity.neural:Autoencoder",
    "conv_autoencoder": "gossan.models.prospectivity.neural:ConvAutoencoder",
    "ganomaly": "gossan.models.prospectivity.neural:Ganomaly",
}


def __getattr__(name: str) -> Any:
    """These names load numba, which reading a model's metrics must not."""
    if name not in HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(HOMES[name]), name)


def estimator(name: str) -> Any:
    """The class of the model with this name. It follows scikit-learn's interface."""
    module, _, title = MODELS[name].partition(":")
    return getattr(import_module(module), title)
