"""Fast, exact scores and explanations for tree ensembles that another library has fitted."""

from gossan.models.trees.compiled import CompiledTrees

__all__ = ["CompiledTrees"]
