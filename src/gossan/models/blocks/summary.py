"""What blocks' probabilities come to, in one pass over them."""

import numpy as np

from gossan.models.trees.simd import kernel


@kernel
def summarise(
    probability: np.ndarray, band: np.ndarray, bands: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """Each block's likeliest rock, its probability, and the entropy in bits.

    Then the sum of each rock's probabilities in each band, where a negative band is none, and the furthest that
    any block's are from summing to one.
    """
    rock, confidence = np.zeros(band.shape, np.uint8), np.zeros(band.shape, np.float32)
    entropy, expected, error = np.zeros(band.shape, np.float32), np.zeros((bands + 1, probability.shape[2])), 0.0
    for block in range(band.size):
        column, level, total = block // band.shape[1], block % band.shape[1], 0.0
        for kind in range(probability.shape[2]):
            share = probability[column, level, kind]
            if share != 0:
                total += share
                entropy[column, level] -= share * np.log2(share)
                expected[band[column, level], kind] += share
                if share > confidence[column, level]:
                    rock[column, level], confidence[column, level] = kind, share
        error = max(error, abs(total - 1) if np.isfinite(total) else np.inf)
    return rock, confidence, entropy, expected[:-1], error
