"""A survey's boundary is not an anomaly, and an anomaly is not a survey's boundary."""

import numpy as np
import pytest
import shapely
from support import EAST, HEIGHT, NORTH, PLACED, SOUTH, WEST, WIDTH, centres, everywhere

MIDDLE = centres(HEIGHT / 2, WIDTH / 2)


def scattered(seed, count, west=WEST, east=EAST, south=SOUTH, north=NORTH):
    rng = np.random.default_rng(seed)
    return rng.uniform(west, east, count), rng.uniform(south, north, count)


def campaign(survey, name, places, truth, bias=1.0, **more):
    noise = np.random.default_rng(len(places[0])).lognormal(0, 0.15, len(places[0]))
    survey.table(f"soil_{name}.csv", x=places[0], y=places[1], Cu_ppm=truth(*places) * bias * noise, **more)


def error(survey, truth, **settings):
    """The cube over the truth, as a logarithm."""
    cube = survey.cube(s={"kind": "geochem", "path": "soil_*.csv", **PLACED, **settings})
    return np.log(cube["s_Cu"].to_numpy() / truth(*everywhere()))


def regional(x, y):
    return 30 * np.exp((y - SOUTH) / 7000)


def anomaly(width):
    return lambda x, y: 30 + 600 * np.exp(-((x - MIDDLE[0]) ** 2 + (y - MIDDLE[1]) ** 2) / (2 * width**2))


def test_a_shared_border_is_levelled_to_the_larger_campaign(survey):
    campaign(survey, "west", scattered(1, 1500, east=WEST + 5500), regional)
    campaign(survey, "east", scattered(2, 900, west=WEST + 5500), regional, bias=2.5)
    assert error(survey, regional, level=False)[:, 60:].mean() == pytest.approx(np.log(2.5), abs=0.03)
    levelled = error(survey, regional)
    assert [levelled[:, :50].mean(), levelled[:, 60:].mean()] == pytest.approx([0, 0], abs=0.06)


def test_methods_that_overlap_are_levelled(survey):
    campaign(survey, "a", scattered(1, 900), regional, method="XRF")
    campaign(survey, "b", scattered(2, 500, west=WEST + 4000), regional, bias=0.5, method="aqua regia")
    assert error(survey, regional)[:, 45:].mean() == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize("overlapping", [True, False])
@pytest.mark.parametrize(("width", "bias"), [(1500, 1), (1500, 3), (200, 1)])
def test_a_campaign_wholly_inside_an_anomaly_keeps_it(survey, width, bias, overlapping):
    box = MIDDLE[0] - width, MIDDLE[0] + width, MIDDLE[1] - width, MIDDLE[1] + width
    x, y = scattered(1, 2500 if width > 1000 else 300)
    kept = overlapping | (np.maximum(abs(x - MIDDLE[0]), abs(y - MIDDLE[1])) > width)
    campaign(survey, "regional", (x[kept], y[kept]), anomaly(width))
    campaign(survey, "infill", scattered(2, 600, *box), anomaly(width), bias)
    assert error(survey, anomaly(width))[34:37, 44:47].mean() == pytest.approx(0, abs=0.2)  # the anomaly is 3.0


def test_campaigns_that_agree_are_left_exactly_alone(survey):
    campaign(survey, "west", scattered(1, 800, east=WEST + 4500), regional)
    campaign(survey, "east", scattered(2, 700, west=WEST + 4500), regional)
    np.testing.assert_array_equal(error(survey, regional), error(survey, regional, level=False))


def test_campaigns_that_never_meet_are_levelled_on_like_geology(survey):
    def by_unit(x, y):
        return 20 * 2 ** ((y - SOUTH) // 1750)

    belts = [shapely.box(WEST, SOUTH + 1750 * n, EAST, SOUTH + 1750 * (n + 1)) for n in range(4)]
    survey.sources["map"] = {
        "kind": "polygons",
        "path": survey.vector("map.gpkg", belts, unit=list("abcd")),
        "column": "unit",
    }
    campaign(survey, "west", scattered(1, 900, east=WEST + 3000), by_unit)
    campaign(survey, "east", scattered(2, 600, west=EAST - 3000), by_unit, bias=2)
    assert error(survey, by_unit)[:, 65:].mean() == pytest.approx(np.log(2), abs=0.05)
    assert error(survey, by_unit, geology="map")[:, 65:].mean() == pytest.approx(0, abs=0.05)


def test_a_new_campaign_is_fitted_to_the_old_ones_and_moves_nothing_else(survey):
    campaign(survey, "a", scattered(1, 700, east=WEST + 3000), regional)
    campaign(survey, "b", scattered(2, 600, west=WEST + 3000, east=WEST + 6000), regional, bias=2)
    before = error(survey, regional)
    campaign(survey, "c", scattered(3, 1200, west=WEST + 6000), regional, bias=5)
    after = error(survey, regional)
    np.testing.assert_array_equal(after[:, :50], before[:, :50])
    assert after[:, 65:].mean() == pytest.approx(0, abs=0.2)  # its bias was 1.6


def shifts(survey, **settings):
    survey.sources["s"] = {"kind": "geochem", "path": "soil_*.csv", "derive": [], **PLACED, **settings}
    fits = survey.run(retrain=True).manifest["sources"]["s"]["fit"]["elements"]
    return {name.split()[1]: np.exp(fit["shifts"]["soil_east.csv"]) for name, fit in fits.items()}


def two_sides(survey, east, overlap=0):
    """A border at 5,500 m. `east` gives the eastern campaign's factors, as numbers or as functions of y."""
    usual = {"Pb": 20, "Fe": 30_000, "Ti": 3000, "K": 20_000, "Cr": 80, "Rb": 70}
    sides = {"west": scattered(1, 1500, east=WEST + 5500), "east": scattered(2, 900, west=WEST + 5500 - overlap)}
    for side, (x, y) in sides.items():
        rng = np.random.default_rng(len(x))
        factors = {name: each(x, y) if callable(each) else each for name, each in east.items() if side == "east"}
        assays = {f"{e}_ppm": ppm * factors.get(e, 1) * rng.lognormal(0, 0.2, len(x)) for e, ppm in usual.items()}
        survey.table(f"soil_{side}.csv", x=x, y=y, **assays)


BASALT = {"Pb": 0.5, "Fe": 2.5, "Ti": 3, "K": 0.4, "Cr": 5, "Rb": 0.3}


def test_a_contact_that_follows_a_border_is_left_alone(survey):
    two_sides(survey, BASALT)
    assert set(shifts(survey).values()) == {1}


def test_the_same_steps_are_levelled_where_the_campaigns_overlap(survey):
    two_sides(survey, BASALT, overlap=2000)
    assert shifts(survey) == pytest.approx({element: 1 / factor for element, factor in BASALT.items()}, rel=0.08)


def test_one_element_is_levelled_where_the_others_agree_unless_a_map_puts_a_contact_there(survey):
    two_sides(survey, {"Pb": 0.5})
    assert shifts(survey) == pytest.approx(dict.fromkeys(BASALT, 1) | {"Pb": 2}, rel=0.1)
    halves = [shapely.box(WEST, SOUTH, WEST + 5500, NORTH), shapely.box(WEST + 5500, SOUTH, EAST, NORTH)]
    survey.sources["map"] = {"kind": "polygons", "path": survey.vector("m.gpkg", halves, u=["a", "b"]), "column": "u"}
    assert shifts(survey, geology="map")["Pb"] == 1


@pytest.mark.parametrize(("length", "depth"), [(2500, 9000), (7000, 900)])
def test_an_anomaly_that_ends_at_a_campaigns_edge_survives(survey, length, depth):
    two_sides(survey, {"Pb": lambda x, y: np.where((y < SOUTH + length) & (x < WEST + 5500 + depth), 6, 1)})
    assert shifts(survey)["Pb"] == 1


def test_no_border_gets_worse_when_three_campaigns_disagree(survey):
    """The east is low beside the north-west, but agrees with the south-west, as the north-west does."""

    def north(x, y):
        return y > SOUTH + 3500

    campaign(survey, "northwest", scattered(1, 900, east=WEST + 5000, south=SOUTH + 3500), lambda x, y: 30 + 0 * x)
    campaign(survey, "southwest", scattered(2, 800, east=WEST + 5000, north=SOUTH + 3500), lambda x, y: 30 + 0 * x)
    campaign(survey, "east", scattered(3, 1000, west=WEST + 5000), lambda x, y: np.where(north(x, y), 12, 30))
    assert shifts(survey)["Cu"] == pytest.approx(1, abs=0.06)
