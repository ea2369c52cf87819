"""Feed cells to a kernel in blocks of LANES, a cache-sized chunk of blocks at a time.

Kernels see only whole blocks, so every cell meets the same instructions wherever it sits in a batch.
"""

from collections.abc import Callable

import numpy as np

from gossan.models.trees.keys import Columns, bits_of, encode
from gossan.models.trees.simd import LANES, aligned_zeros, kernel

CHUNK_BYTES = 2**20
MIN_BLOCKS = 4  # Shorter runs along a row of X defeat the processor's prefetching.


def run_in_blocks(
    add: Callable[[np.ndarray, np.ndarray], None], columns: Columns, X: np.ndarray, n_rows: int
) -> np.ndarray:
    """Collect what `add(keys, sums)` adds to sums of shape (blocks, rows, LANES), as (rows, cells)."""
    bits, n_columns, n_cells = bits_of(X), len(columns.feature), X.shape[1]
    block_bytes = LANES * max(4 * n_columns + 8 * n_rows, 1)
    n_blocks = max(CHUNK_BYTES // block_bytes, MIN_BLOCKS)
    keys = aligned_zeros((n_blocks, n_columns, LANES), np.int32)
    sums = aligned_zeros((n_blocks, n_rows, LANES), np.float64)
    result = np.empty((n_rows, n_cells))
    for start in range(0, n_cells, n_blocks * LANES):
        needed = slice((n_cells - start + LANES - 1) // LANES)
        encode(columns, bits, start, keys[needed])
        add(keys[needed], sums[needed])
        _drain(sums[needed], result, start)
    return result


@kernel
def _drain(sums: np.ndarray, result: np.ndarray, start: int) -> None:
    """Move sums into the result from cell `start` on, leaving zeros."""
    for row in range(len(result)):
        for block in range(len(sums)):
            first = start + block * LANES
            source, target = sums[block, row], result[row, first : first + LANES]
            for lane in range(len(target)):
                target[lane], source[lane] = source[lane], 0
