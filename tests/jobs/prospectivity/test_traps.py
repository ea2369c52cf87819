"""Ways in which the history of exploration can pass for geology."""

import numpy as np
import pytest
from support import HEIGHT, PLACED, WIDTH, centres, field

from gossan.features.inverse_distance import declustered, surrounding
from gossan.grid import Window


def test_exposure_is_not_mistaken_for_prospectivity(survey):
    """Ore follows the signal everywhere, but has been found only under thin cover, which radiometrics show."""
    cover = np.clip(60 + 60 * field(4, 9), 0, None)
    survey.planted().raster("decoy.tif", np.exp(-cover / 40) + 0.03 * field(2))
    found = np.random.default_rng(0).permutation(np.argwhere((field(1) > 0.9) & (cover < 45)))[:80]
    survey.jobs["gold"] |= {"deposits": survey.sites("d.csv", *found.T), "products": ["score"]}

    def penalty_for_cover():
        score = survey.run().maps("gold")["score"].to_numpy()
        return score[(field(1) > 0.9) & (cover < 45)].mean() - score[(field(1) > 0.9) & (cover > 80)].mean()

    unaware = penalty_for_cover()
    survey.sources["cover"] = {
        "kind": "raster",
        "path": survey.raster("cover.tif", cover),
        "quantity": "cover_thickness",
    }
    assert unaware > 1
    assert penalty_for_cover() < unaware / 3


@pytest.mark.parametrize(("targeted", "low", "high"), [(None, 0.38, 0.62), (False, 0, 0.2)])
def test_a_deposits_own_drilling_shows_no_skill(survey, targeted, low, high):
    """Deposits lie at random, and each is drilled. So are barren places, which gives a model its contrast."""
    rng = np.random.default_rng(0)
    survey.grid.update(cell=400, area=[400_000, 6_700_000 - HEIGHT * 1600, 400_000 + WIDTH * 1600, 6_700_000])
    places = rng.uniform(0, [HEIGHT * 16, WIDTH * 16], (500, 2))
    holes = places.repeat(8, axis=0) + rng.normal(0, 2, (4000, 2))
    grade = np.where(np.arange(4000) < 800, 5000, 30) * rng.lognormal(0, 0.5, 4000)
    x, y = centres(*holes.T)
    survey.sources["holes"] = {
        "kind": "geochem",
        "path": survey.table("holes.csv", x=x, y=y, hole=range(4000), Cu_ppm=grade),
        "targeted": targeted,
        "radius": 12_000,
        **PLACED,
    }
    survey.jobs["gold"] = {"deposits": survey.sites("d.csv", *places[:100].T), "model": {"trees": 100}}
    assert low < survey.run().metrics("gold")["validation"]["model"]["search"] < high


def test_surrounding_means_agree_with_brute_force_in_any_window():
    rng = np.random.default_rng(1)
    positions = np.concatenate([rng.uniform(0, 60, (300, 2)), rng.normal(30, 3, (900, 2))])
    positions, values = declustered(positions, rng.normal(size=(1200, 1)), exclusion=5)
    found = surrounding(positions, values, Window(20, 17, 19, 30), 5, 25)[0]
    for row, column in np.ndindex(found.shape):
        gaps = np.hypot(*(positions - [column + 17.5, row + 20.5]).T)
        edge = min(np.sort(gaps[gaps > 5])[12], 25)
        weights = np.where((gaps > 5) & (gaps < edge), (1 / gaps - 1 / edge) ** 2 * np.minimum(gaps / 5 - 1, 1), 0)
        assert found[row, column] == pytest.approx(np.average(values[:, 0], weights=weights), abs=1e-6)


def test_a_giant_counts_for_more_than_a_showing(survey):
    survey.planted()
    giants, showings = (np.random.default_rng(0).permutation(np.argwhere(field(seed) > 1.5))[:30] for seed in (1, 2))
    x, y = centres(*np.concatenate([giants, showings]).T)
    survey.jobs["gold"] |= {
        "deposits": {
            "path": survey.table("d.csv", x=x, y=y, Mt=[500] * 10 + [""] * 5 + [300] * 15 + [0.01] * 30),
            **PLACED,
        },
        "products": ["score"],
    }

    def preference():
        score = survey.run().maps("gold")["score"].to_numpy()
        return score[field(1) > 1.5].mean() - score[field(2) > 1.5].mean()

    unweighted = preference()
    survey.jobs["gold"]["deposits"]["size"] = "Mt"
    assert preference() > unweighted + 0.5
