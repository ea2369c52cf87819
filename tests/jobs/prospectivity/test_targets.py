"""Targets, against patches found on the whole map at once."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from rasterio.features import rasterize
from scipy import ndimage
from support import AWKWARD, CRS, EAST, HEIGHT, NORTH, SOUTH, TRANSFORM, WEST, WIDTH, Survey, centres, field

from gossan.grid import Grid
from gossan.jobs.outputs import read_package
from gossan.jobs.prospectivity import reasons
from gossan.jobs.prospectivity.features import STATISTICS
from gossan.jobs.prospectivity.targets import best_patches, find_pieces
from gossan.store.arrays import Arrays
from gossan.store.files import read_json


def targets(release):
    return read_package(release.folder("gold") / "targets.gpkg")


@pytest.mark.parametrize(("sigma", "cut"), [(0.3, 0.5), (1, 1), (3, -0.5)])
def test_patches_are_whole_whatever_the_tiles(sigma, cut):
    values = field(4, sigma).round(1)  # so that peaks tie
    high, found = np.where(values > cut, values, np.nan), []
    for side in (16, 33, 128):
        grid = Grid(CRS, 1, 0, 0, HEIGHT, WIDTH, side)
        parts = {tile: high[tile.within(grid.whole)] for tile in grid.tiles()}
        found.append(best_patches(grid, {t: find_pieces(grid, t, v, [v], 3, 12) for t, v in parts.items()}, 3, 12))
    assert found[0] == found[1] == found[2]
    labels, count = ndimage.label(values > cut, np.ones((3, 3)))
    whole = [(values[labels == n].max(), (labels == n).sum()) for n in range(1, count + 1)]
    assert [(each.peak, each.cells) for each in found[0]] == sorted((w for w in whole if w[1] >= 3), reverse=True)[:12]
    for patch in found[0]:
        own = labels == labels.flat[patch.peak_cell]
        assert patch.outline.is_valid
        np.testing.assert_array_equal(rasterize([patch.outline], values.shape), own)
        assert patch.means == pytest.approx([values[own].mean()], abs=1e-5)


def explored(folder, tile=32):
    survey = Survey(folder).planted(deposits=25)
    sites = pd.read_csv(folder / "deposits.csv")
    sites.assign(**{"Deposit name": [f"=Mine({n})" for n in sites.index]}).to_csv(folder / "deposits.csv", index=False)
    depth = np.broadcast_to(np.arange(WIDTH, dtype="f4"), (HEIGHT, WIDTH))
    survey.sources["cover"] = {"kind": "raster", "path": survey.raster("c.tif", depth), "quantity": "cover_thickness"}
    survey.grid["tile"], survey.settings["targets"] = tile, {"top": 0.08, "beside": 300}
    return survey


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    survey = explored(tmp_path_factory.mktemp("targets") / AWKWARD)
    return survey, survey.run()


def test_a_targets_figures_are_those_of_its_ground(published):
    survey, release = published
    table, maps, sites = targets(release), release.maps("gold").load(), pd.read_csv(survey.folder / "deposits.csv")
    assert table.crs == CRS
    assert table["peak_score"].is_monotonic_decreasing
    assert table["area_km2"].sum() == pytest.approx(0.08 * 63, rel=0.15)
    for target in table.itertuples():
        own = rasterize([target.geometry], (HEIGHT, WIDTH), transform=TRANSFORM) == 1
        assert target.area_km2 == pytest.approx(target.geometry.area / 1e6)
        assert target.cover_m == pytest.approx(np.nonzero(own)[1].mean(), abs=1e-3)
        for name in ("score", "uncertainty", "novelty"):
            assert getattr(target, name) == pytest.approx(maps[name].to_numpy()[own].mean(), abs=1e-3)
        away = shapely.distance(target.geometry, shapely.points(sites[["x", "y"]]))
        assert target.nearest_deposit_km == pytest.approx(away.min() / 1000, abs=1e-3)
        assert target.ground == ["known deposit", "beside a known deposit", "new ground"][sum(away.min() > [0, 300])]
        assert "signal" in target.evidence.split(";")[0]
        assert set(target.similar_deposits.split("; ")) <= set(sites["Deposit name"][away > 0])
    assert {"known deposit", "new ground"} <= set(table["ground"])
    assert sum(band["deposits"] for band in release.metrics("gold")["validation"]["by_cover"]["bands"]) == 25


def test_names_are_not_formulas_in_a_spreadsheet(published):
    table = pd.read_csv(published[1].folder("gold") / "targets.csv")
    assert table["nearest_deposit"].str.startswith("'=Mine").all()
    assert list(table["x"]) == list(targets(published[1])["x"])


def test_targets_do_not_depend_on_tile_size(tmp_path, published):
    assert targets(explored(tmp_path, tile=512).run()).to_wkb().equals(targets(published[1]).to_wkb())


def test_a_park_is_honoured_without_retraining_and_the_change_is_reported(published):
    survey, first = published
    before = targets(first)
    park = before.geometry[0].buffer(30) | before.geometry[1].representative_point().buffer(70)
    path = survey.vector("parks.geojson", gpd.GeoSeries([park], crs=CRS).to_crs(4326), crs=4326)
    survey.settings["targets"]["exclude"] = {"parks": {"path": path}}
    second = survey.run()
    assert not targets(second).intersects(park).any()
    assert second.manifest["tiles"]["score"]["computed"] == 0
    changes = read_json(second.path / "changes.json")["jobs"]["gold"]["targets"]
    assert ([each["rank"] for each in changes["went"]], changes["came"]) == ([1], [])
    assert "0 came and 1 went" in (second.path / "changes.html").read_text()

    survey.vector("parks.geojson", [shapely.box(WEST, SOUTH, EAST, NORTH)])
    assert targets(survey.run()).empty
    survey.vector("parks.geojson", [shapely.Point(*centres(3, 3))])
    assert "parks.geojson: has no polygon to exclude" in survey.refusal()


def test_a_model_that_scores_all_ground_alike_has_no_targets(survey):
    survey.planted().jobs["gold"]["model"] = {"trees": 1, "penalty": 1e9, "learning_rate": 1e-30}
    assert targets(survey.run()).empty


def test_an_update_reads_no_map_far_from_the_change_and_misses_nothing(tmp_path, monkeypatch):
    survey = Survey(tmp_path / "eureka!")  # which pyogrio would take for a place in an archive
    shape, read = (64, 512), Arrays.read
    survey.planted().grid.update(tile=64, area=[WEST, NORTH - 6400, WEST + 51_200, NORTH])
    survey.settings["targets"], signal = {"count": 1}, field(1, shape=shape)
    survey.raster("decoy.tif", field(2, shape=shape))
    survey.raster("signal.tif", signal)
    survey.jobs["gold"]["deposits"] = survey.sites("d.csv", *np.argwhere(signal > 2)[::15].T)
    survey.run()
    signal[20:30, -12:] += 1
    survey.raster("signal.tif", signal)
    seen = []
    monkeypatch.setattr(Arrays, "read", lambda *given: seen.append(given[1:]) or read(*given))
    updated = survey.run()
    assert min(window.left for array, window in seen if array.endswith(("novelty", "uncertainty"))) >= 384
    above = updated.metrics("gold")["area_above"][0]
    assert (above["probability"], above["cells"]) == (0.5, (updated.maps("gold")["score"] > 0).sum())


@pytest.mark.parametrize(
    ("title", "units", "value", "statistic", "words"),
    [
        ("Cu in soils", "ppm", 3000, "value", "very high Cu in soils (3,000 ppm)"),
        ("Tilt of tmi", None, 1, "wide", "very low tilt of tmi (1)"),
        ("gravity", "mGal", 1, "band", "a local high in gravity"),
        ("Distance to faults", "m", 320, "value", "320 m from faults"),
        ("Distance to faults", "m", 3200, "value", "3.2 km or more from faults"),
    ],
)
def test_evidence_in_words(title, units, value, statistic, words):
    assert (
        reasons.describe_value(reasons.Observation(title, units, value, range(0, 3201, 50), statistic, True)) == words
    )


@pytest.mark.parametrize(
    ("here", "unit", "statistic", "share", "words"),
    [
        ("Shale", "Granite", "near", 0.3, "near Granite (map)"),
        ("Shale", "Granite", "near", 0.001, "away from Granite (map)"),
        ("Shale", "Granite", "value", 0, "outside Granite (map)"),
        ("Shale", None, "value", 2, "in Shale (map)"),
        ("inside", "outside", "near", 0.2, "in map"),
        ("outside", "outside", "near", 0.7, "near map"),
    ],
)
def test_units_in_words(here, unit, statistic, share, words):
    assert reasons.describe_class("map", here, unit, statistic, share) == words


def test_every_statistic_that_is_not_a_level_has_words():
    assert set(STATISTICS["field"]) - reasons.TEXTURES.keys() <= {"value", "fine", "near", "wide"}
