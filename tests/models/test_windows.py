import numpy as np

from gossan.models import patches_at


def test_patches_are_centred_on_their_cells():
    tile = np.arange(2 * 7 * 9).reshape(2, 7, 9)
    np.testing.assert_array_equal(patches_at(tile, np.array([1]), np.array([4]), 2)[0], tile[:, 1:6, 4:9])
