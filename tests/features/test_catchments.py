import numpy as np
import pytest

from gossan.features.catchments import Catchments, own_ground

# A headwater of 10 cells and another of 30 drain into a third catchment, of 100 in all. Others stand apart.
NESTED = Catchments(
    cells=np.zeros(0),
    of_samples=np.arange(1, 8),
    downstream=np.array([0, 3, 3, 0, 0, 0, 0, 0]),
    area=np.array([0, 10, 30, 100, 50, 50, 50, 50.0]),
)


def own(*ppm):
    return own_ground(NESTED, np.array([*ppm, 20, 20, 20, 20], float))[1:4]


def test_a_load_from_upstream_is_not_put_on_the_ground_below():
    assert own(1020, 20, 120) == pytest.approx([1020, 20, 20])


def test_ground_that_is_diluted_by_barren_tributaries_is_richer_than_its_sample():
    assert own(20, 20, 620) == pytest.approx([20, 20, 1020], rel=0.03)


def test_a_catchment_with_no_result_is_part_of_the_next():
    assert own(np.nan, np.nan, 80) == pytest.approx([80, 80, 80])
    assert np.isnan(own(30, 30, np.nan)[2])
