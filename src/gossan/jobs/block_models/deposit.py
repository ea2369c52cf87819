"""What the steps of a block model share: the deposit as it was drilled, the blocks' totals, and the files' names."""

from dataclasses import dataclass

import numpy as np

from gossan.models.blocks.geometry import BlockGrid, Composites

FEWEST_HOLES = 3
STORE = "blocks.zarr"
TONNAGE = "tonnage.csv"
EXPORTS = {"csv": "blocks.csv", "vtk": "blocks.vti"}
VARIABLES: dict[str, tuple[str, dict[str, str]]] = {
    "rock": ("u1", {"long_name": "position in rock_type of the likeliest rock"}),
    "confidence": ("<f4", {"long_name": "probability of the likeliest rock"}),
    "entropy": ("<f4", {"long_name": "entropy of the probabilities", "units": "bit"}),
    "distance": ("<f4", {"long_name": "distance to the nearest logged sample", "units": "m"}),
    "air": ("?", {"long_name": "whether the block's centre is above the ground"}),
}


@dataclass(frozen=True)
class Deposit:
    samples: Composites
    composite: float  # metres
    names: list[str]  # of the holes, by number
    tops: np.ndarray  # each hole's highest point
    layout: BlockGrid
    densities: np.ndarray  # of each rock
    crs: str | None


@dataclass(frozen=True)
class BlockTotals:
    """Sums over the blocks that are not air, by band of distance and rock."""

    blocks: np.ndarray
    expected: np.ndarray  # of probabilities
    grades: dict[str, np.ndarray]
    ground_from_collars: float  # the share of the plan for which no raster gave the ground
