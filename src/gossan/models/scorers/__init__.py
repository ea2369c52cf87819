"""Fitted models, reduced to what scoring needs. Only networks load a learning library."""

from gossan.models.scorers.base import Scorer
from gossan.models.scorers.storage import load_scorer

__all__ = ["Scorer", "load_scorer"]
