import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from gossan.models import InputColumn, patches_at
from gossan.models.prospectivity.composition import make_model
from gossan.models.prospectivity.neural import Neural

SIDE = 160
PAD = 8
LAYERS = 6
SYSTEM = {
    "gamma": 0.7,
    "of": [{"layer": "a", "large": [1, 1]}, {"layer": "b", "small": [-1, 1]}, {"layer": "e", "large": [0, 9]}],
}


class Ground:
    """Six layers that follow two factors, except at deposits, where layer a rises and layer b falls."""

    columns = tuple(InputColumn(name) for name in "abcdef")

    def __init__(self, seed, planted=True):
        self.rng = rng = np.random.default_rng(seed)
        shape = (SIDE + 2 * PAD,) * 2
        fields = gaussian_filter(rng.normal(size=(8, *shape)), 1.2, axes=(1, 2))
        fields /= fields.std()
        self.tile = fields[[0, 0, 0, 1, 1, 1]] + 0.3 * fields[2:]
        self.cells = rng.permutation(SIDE**2)[:1200]
        self.deposit = np.arange(1200) < 100
        self.rows, self.across = np.divmod(self.cells, SIDE)
        self.groups = self.rows // 32 * 5 + self.across // 32
        sites = np.zeros(shape)
        sites[self.rows[self.deposit] + PAD, self.across[self.deposit] + PAD] = planted
        halo = gaussian_filter(sites, 1.5) * 2 * np.pi * 1.5**2
        self.tile[:2] += halo * np.array([3, -3])[:, None, None]
        self.tile = self.tile.astype("f4")

    def padded(self, reach):
        return self.tile[:, PAD - reach : PAD + SIDE + reach, PAD - reach : PAD + SIDE + reach]

    def X(self, reach):
        return patches_at(self.padded(reach), self.rows, self.across, reach)

    def fit(self, model, X=None, y=None, **more):
        X = self.X(model.reach) if X is None else X
        y = self.deposit if y is None else y
        return model.fit(X, y, groups=self.groups, columns=self.columns, **more)


def small(name, **settings):
    """A model with its default design, and a short training."""
    if name == "fuzzy":
        return make_model(name, {"system": SYSTEM} | settings)
    brief = {"epochs": 6, "batch": 32, "steps": 12} if isinstance(make_model(name), Neural) else {}
    return make_model(name, brief | ({"trees": 50} if name == "random_forest" else {}) | settings)


@pytest.fixture(scope="session", name="small")
def small_models():
    return small


@pytest.fixture(scope="session")
def ground():
    return Ground(0)


@pytest.fixture(scope="session")
def elsewhere():
    return Ground(1)


@pytest.fixture(scope="session")
def barren():
    """Two areas whose deposits owe nothing to the layers."""
    return Ground(2, planted=False), Ground(3, planted=False)
