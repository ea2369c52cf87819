"""A map thinned to a size that a page can show, put together a tile at a time."""

from typing import NamedTuple, Self

import numpy as np

from gossan.grid import Window


class Thinning(NamedTuple):
    """Every `stride`th cell of a grid, along both axes."""

    whole: Window
    stride: int

    @classmethod
    def to(cls, pixels: int, whole: Window) -> Self:
        return cls(whole, -(-max(whole.shape) // pixels))

    def blank(self, *planes: int) -> np.ndarray:
        return np.full([*planes, *(-(-side // self.stride) for side in self.whole.shape)], np.nan, np.float32)

    def of(self, tile: Window, values: np.ndarray) -> np.ndarray:
        return values[-tile.top % self.stride :: self.stride, -tile.left % self.stride :: self.stride]

    def place(self, tile: Window, thinned: np.ndarray, into: np.ndarray) -> None:
        window = Window(-(-tile.top // self.stride), -(-tile.left // self.stride), *thinned.shape[-2:])
        into[..., *window.within(self.whole)] = thinned
