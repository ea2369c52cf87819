"""Estimators, their validation, and fast scoring: arrays in, arrays out.

This package imports no other part of Gossan, and loads a learning library only to train with it.
"""

from importlib import import_module
from typing import Any

from gossan.models.trees import CompiledTrees

__all__ = ["MODELS", "CompiledTrees", "estimator"]

MODELS = {"auto": "gossan.models.auto:Auto"}


def estimator(name: str) -> Any:
    """The class of the model with this name. It follows scikit-learn's interface, and fits `trees_`."""
    module, _, title = MODELS[name].partition(":")
    return getattr(import_module(module), title)
