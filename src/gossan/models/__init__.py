"""Estimators, their validation, and fast scoring: arrays in, arrays out.

This package imports no other part of Gossan, and loads a learning library only when a model needs it.
"""

from importlib import import_module
from typing import Any

from gossan.models.rows import Column
from gossan.models.scorers import Scorer, load_scorer
from gossan.models.trees import CompiledTrees
from gossan.models.windows import patches_at

__all__ = ["MODELS", "Column", "CompiledTrees", "Scorer", "estimator", "load_scorer", "patches_at"]

MODELS = {
    "auto": "gossan.models.classical:Auto",
    "fuzzy": "gossan.models.fuzzy:Fuzzy",
    "weights_of_evidence": "gossan.models.evidence:WeightsOfEvidence",
    "information_value": "gossan.models.evidence:InformationValue",
    "logistic": "gossan.models.classical:Logistic",
    "svm": "gossan.models.classical:SupportVectors",
    "random_forest": "gossan.models.classical:RandomForest",
    "boosted_trees": "gossan.models.classical:BoostedTrees",
    "mlp": "gossan.models.neural:Perceptron",
    "lenet": "gossan.models.neural:LeNet",
    "alexnet": "gossan.models.neural:AlexNet",
    "vgg": "gossan.models.neural:Vgg",
    "googlenet": "gossan.models.neural:GoogLeNet",
    "resnet": "gossan.models.neural:ResNet",
    "unet": "gossan.models.neural:UNet",
    "lstm": "gossan.models.neural:Lstm",
    "gru": "gossan.models.neural:Gru",
    "cnn_lstm": "gossan.models.neural:CnnLstm",
    "autoencoder": "gossan.models.anomalies:Autoencoder",
    "conv_autoencoder": "gossan.models.anomalies:ConvAutoencoder",
    "ganomaly": "gossan.models.anomalies:Ganomaly",
}


def estimator(name: str) -> Any:
    """The class of the model with this name. It follows scikit-learn's interface."""
    module, _, title = MODELS[name].partition(":")
    return getattr(import_module(module), title)
