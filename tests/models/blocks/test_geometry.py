import numpy as np
from geologies import ground

from gossan.models.blocks.geometry import BlockGrid, surface_through


def test_underground_collars_do_not_pull_the_ground_down():
    x, y = np.random.default_rng(0).uniform(0, 600, (2, 80))
    collars = np.column_stack([x, y, ground(x, y)])
    underground = np.array([[300, 300, 100]] * 70 + [[200, 420, 150]])
    surface = surface_through(np.concatenate([collars, collars[:5], underground]))
    np.testing.assert_allclose(surface(underground[:, :2]), ground(*underground.T[:2]), atol=4)
    np.testing.assert_allclose(surface(collars[:, :2]), collars[:, 2], atol=0.5)


def test_blocks_cover_the_extent_and_chunks_cover_the_blocks():
    layout = BlockGrid.covering([0, 0, 0], [0.1 + 0.2, 25, 10], [0.1, 10, 10])
    assert layout.counts == (3, 3, 1)
    assert BlockGrid.around(np.array([[-3, 12, 5], [19, 20, 5]]), [10] * 3).extent == [-10, 10, 0, 20, 20, 10]
    covered = np.zeros(layout.shape[1:])
    for chunk in layout.chunks(2):
        covered[chunk] += 1
    assert (covered == 1).all()
