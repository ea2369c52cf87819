"""Targets, against peaks found on the whole map at once."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod
from rasterio.features import rasterize
from scipy import ndimage
from support import AWKWARD, CRS, EAST, HEIGHT, NORTH, SOUTH, TRANSFORM, WEST, WIDTH, Survey, centres, field

from gossan.grid import Grid
from gossan.jobs.prospectivity import reasons
from gossan.jobs.prospectivity.features import STATISTICS
from gossan.jobs.prospectivity.peaks import NO_DISTRICT, KnownGround, PeakRule, find_peaks, ranked_peaks
from gossan.store.arrays import Arrays
from gossan.store.files import read_json
from gossan.store.packages import read_package


def targets(release):
    return read_package(release.folder("gold") / "targets.gpkg")


def peaks_of(values, rule, side, deposits=()):
    grid = Grid(CRS, 1, 0, 0, HEIGHT, WIDTH, side)
    known = KnownGround(np.reshape(deposits, (-1, 2)), np.array([]))
    parts = {tile: values[rule.window(grid, tile).within(grid.whole)] for tile in grid.tiles()}
    return ranked_peaks(grid, {tile: find_peaks(grid, tile, rule, known, [own]) for tile, own in parts.items()})


@pytest.mark.parametrize(("sigma", "best", "spacing"), [(0.3, 1, 4), (1, 1, 6.5), (3, 0.5, 10)])
def test_peaks_are_spaced_and_districts_are_whole_whatever_the_tiles(sigma, best, spacing):
    values = field(4, sigma).round(1)  # so that peaks tie
    rule = PeakRule(best, 0, spacing, 1, 25, 2, 500, 500)
    found = [peaks_of(values, rule, side)[0] for side in (16, 33, 128)]
    plain = [[(each.cell, each.cells.tolist(), each.means, each.district) for each in own] for own in found]
    assert plain[0] == plain[1] == plain[2]
    rows, columns = np.indices(values.shape)
    labels = ndimage.label(values >= best, np.ones((3, 3)))[0].ravel()
    cells = [peak.cell for peak in found[0]]
    for peak in found[0]:
        near = (np.hypot(rows - peak.cell // WIDTH, columns - peak.cell % WIDTH) < spacing).ravel()
        own = values.flat[peak.cells]
        assert peak.score == values.flat[near].max() == own.max()
        assert near[cells].sum() == 1
        assert len(own) <= 25
        assert own.min() >= peak.score - np.log(2)
        assert peak.means == pytest.approx([own.mean()], abs=1e-5)
        assert peak.district == (np.argmax(labels == labels[peak.cell]) if labels[peak.cell] else NO_DISTRICT)
    taken = np.concatenate([peak.cells for peak in found[0]])
    assert len(taken) == len(set(taken))
    disc = np.hypot(*np.ogrid[-10:11, -10:11]) < spacing
    disc[10, 10] = False
    strictly = (values > ndimage.maximum_filter(values, footprint=disc, mode="constant", cval=-9)) & (values >= 0)
    assert set(np.flatnonzero(strictly)) <= set(cells)


def test_a_plateau_has_peaks_all_over():
    peaks, _ = peaks_of(np.ones((HEIGHT, WIDTH), "f4"), PeakRule(1, 0, 10, 1, 25, 2, 50, 20), 32)
    assert len(peaks) > 12


def explored(folder, tile=32):
    survey = Survey(folder).planted(deposits=25)
    sites = pd.read_csv(folder / "deposits.csv")
    sites = pd.concat([sites, sites[:12] + 13], ignore_index=True) + np.array([31, -22])  # off centre, and in pairs
    sites.assign(**{"Deposit name": [f"=Mine({n})" for n in sites.index]}).to_csv(folder / "deposits.csv", index=False)
    depth = np.broadcast_to(np.arange(WIDTH, dtype="f4"), (HEIGHT, WIDTH))
    survey.sources["cover"] = {"kind": "raster", "path": survey.raster("c.tif", depth), "quantity": "cover_thickness"}
    survey.grid["tile"], survey.settings["targets"] = tile, {"top": 0.08, "beside": 200, "spacing": 600}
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
    assert table["area_km2"].max() == 0.25
    places = gpd.GeoSeries.from_xy(sites["x"], sites["y"], crs=CRS).to_crs(4326).set_axis(sites["Deposit name"])
    best = ndimage.label(maps["percentile"] >= 92, np.ones((3, 3)))[0]
    known = best[((NORTH - sites["y"]) // 100).astype(int), ((sites["x"] - WEST) // 100).astype(int)]
    for target in table.itertuples():
        own = rasterize([target.geometry], (HEIGHT, WIDTH), transform=TRANSFORM) == 1
        assert target.area_km2 == pytest.approx(target.geometry.area / 1e6)
        assert target.cover_m == pytest.approx(np.nonzero(own)[1].mean(), abs=1e-3)
        for name in ("score", "uncertainty", "novelty"):
            assert getattr(target, name) == pytest.approx(maps[name].to_numpy()[own].mean(), abs=1e-3)
        away = shapely.distance(target.geometry, shapely.points(sites[["x", "y"]]))
        assert target.nearest_deposit_km == pytest.approx(away.min() / 1000, abs=1e-3)
        district = best[int((NORTH - target.y) // 100), int((target.x - WEST) // 100)]
        named = sites["Deposit name"][(known == district) & (known > 0)]
        further = "in a known district" if len(named) else "new ground"
        assert target.ground == ["known deposit", "beside a known deposit", further][sum(away.min() > [0, 200])]
        assert target.district.removesuffix(" district") in set(named) if len(named) else "District" in target.district
        assert target.deposits == (away == 0).sum()
        deposit = places[target.nearest_deposit]
        reached = Geod(ellps="WGS84").fwd(
            target.longitude, target.latitude, target.bearing_to_deposit, 1000 * target.peak_to_deposit_km
        )
        assert reached[:2] == pytest.approx((deposit.x, deposit.y), abs=1e-5 + 1e-4 * target.peak_to_deposit_km)
        assert target.percentile < 92 or "signal" in target.evidence.split(";")[0]
        assert set(filter(None, target.similar_deposits.split("; "))) <= set(sites["Deposit name"][away > 0])
    assert table["deposits"].max() > 1
    assert release.metrics("gold")["known_deposits"] == 37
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
    new = before[before["ground"] == "new ground"].iloc[0]
    rim = shapely.Point(new.geometry.bounds[2] + 120, new.y).buffer(10) | shapely.Point(new.x, new.y + 110).buffer(5)
    park = before.geometry[0].buffer(30) | rim
    path = survey.vector("parks.geojson", gpd.GeoSeries([park], crs=CRS).to_crs(4326), crs=4326)
    survey.settings["targets"]["exclude"] = {"parks": {"path": path}}
    second = survey.run()
    assert not targets(second).intersects(park).any()
    assert targets(second).query("x == @new.x and y == @new.y")["ground"].item() == "beside excluded ground"
    assert second.manifest["tiles"]["score"]["computed"] == 0
    changes = read_json(second.path / "changes.json")["jobs"]["gold"]["targets"]
    assert [each["rank"] for each in changes["went"]] == [1]
    assert "came and 1 went" in (second.path / "changes.html").read_text()

    survey.vector("parks.geojson", [shapely.box(WEST, SOUTH, EAST, NORTH)])
    assert targets(survey.run()).empty
    survey.vector("parks.geojson", [shapely.Point(*centres(3, 3))])
    assert "parks.geojson: has no polygon to exclude" in survey.refusal()


def test_new_ground_keeps_twenty_places_and_sizes_follow_the_settings(survey):
    survey.planted().raster("signal.tif", signal := field(1, 1.5))
    survey.jobs["gold"]["deposits"] = survey.sites("d.csv", *np.argwhere(signal > 2)[::3].T)
    survey.settings["targets"] = {"count": 24, "beside": 100, "spacing": 400, "max_km2": 0.05}
    table = targets(survey.run())
    assert (len(table), table["area_km2"].max()) == (24, 0.05)
    assert (table["ground"] == "new ground").sum() >= 20
    assert "known deposit" in set(table["ground"])


def test_a_score_that_a_regional_run_kept_is_explained_by_the_evidence_that_made_it(survey):
    survey.planted().grid.update(tile=64, area=[WEST, NORTH - 6400, WEST + 32_000, NORTH])
    signal = field(1, shape=(64, 320))
    survey.raster("signal.tif", signal)
    survey.raster("decoy.tif", field(2, shape=signal.shape))
    survey.jobs["gold"]["deposits"] = survey.sites("d.csv", *np.argwhere(signal > 2)[::9].T)
    path = survey.vector("regions.gpkg", [shapely.box(WEST, NORTH - 900, WEST + 6000, NORTH)], name=["west"])
    survey.settings |= {"regions": {"path": path, "column": "name"}, "targets": {"count": 200}}
    survey.settings["releases"] = {"hold": "never"}
    first = survey.run()
    before = targets(first)

    def after_update(seed):
        survey.raster("signal.tif", signal + 0.2 * field(seed, shape=signal.shape))
        release = survey.run(region="west")
        kept, cube = (min(release.record.stale[store])[0] for store in ("prospectivity/gold/maps.zarr", "cube.zarr"))
        both = before.merge(targets(release), on=["x", "y", "peak_score"])
        return both[both["x"].between(kept, cube)]  # where the evidence is new and the score is not

    for seed in (5, 6):
        both = after_update(seed)
        assert len(both)
        assert both["evidence_x"].tolist() == both["evidence_y"].tolist()
    shutil.rmtree(first.path)
    assert after_update(7)["evidence_y"].iloc[0].startswith("signal, as it was before the update")


def test_reasons_are_the_strongest_contributions_whatever_their_source():
    def explained(**parts):
        ranked = sorted(parts.items(), key=lambda each: -each[1])
        own = [reasons.Reason(part, "gravity" if name == "g" else "soils", name, name, name) for name, part in ranked]
        return reasons.TargetExplanation(own, [], None)

    one = explained(Na=2, Cu=1.5, Au=0.9, Mo=0.8, g=0.2, Zn=-0.4)
    assert [[each.words for each in one.leading(sign)] for sign in (1, -1)] == [["Na", "Cu", "Au", "Mo"], ["Zn"]]
    assert explained(Na=2, Cu=1.5, Au=0.9, Mo=0.8, Zn=0.7, g=0.6).leading()[-1].words == "g"
    usual = explained(Na=2, Cu=0.1, Au=0.9, Mo=0.8, g=0.2, Zn=-0.4)
    assert [each and each.words for each in reasons.distinctions([one, usual, usual])] == ["Cu", None, None]


def test_a_model_that_scores_all_ground_alike_has_no_targets(survey):
    survey.planted().jobs["gold"]["model"] = {"trees": 1, "penalty": 1e9, "learning_rate": 1e-30, "linear_weight": 0}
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
    assert min(window.left for array, window in seen if array.endswith(("novelty", "uncertainty"))) >= 370
    above = updated.metrics("gold")["area_above"][0]
    assert (above["probability"], above["cells"]) == (0.5, (updated.maps("gold")["score"] > 0).sum())


@pytest.mark.parametrize(
    ("title", "units", "value", "statistic", "words"),
    [
        ("Cu in soils", "ppm", 3000, "value", "very high Cu in soils (3,000 ppm)"),
        ("Tilt of tmi", None, 800, "value", "low tilt of tmi (above 25% of the area, at 800)"),
        ("gravity", "mGal", 1, "near", "high gravity in the ground around (1 mGal here)"),
        ("gravity", "mGal", 1, "deviation", "strong contrasts in gravity within 600 m (1 mGal here)"),
        ("Distance to faults: intersection", "m", 320, "value", "320 m from an intersection of faults"),
        ("gravity", "mGal", 1, "band", "a local high in gravity (1 mGal here)"),
        ("Distance to faults", "m", 320, "value", "320 m from faults"),
        ("Distance to faults", "m", 3200, "value", "3.2 km or more from faults"),
    ],
)
def test_evidence_in_words(title, units, value, statistic, words):
    seen = reasons.Observation(title, units, value, range(0, 3201, 50), statistic, True, 100)
    assert reasons.describe_value(seen) == words


@pytest.mark.parametrize(
    ("here", "unit", "statistic", "share", "words"),
    [
        ("Shale", "Granite", "near", 0.3, "in Shale, near Granite (map)"),
        ("Shale", "Granite", "near", 0.001, "in Shale, away from Granite (map)"),
        ("Shale", "Granite", "value", 0, "in Shale, not in Granite (map)"),
        ("Shale", None, "value", 2, "in Shale (map)"),
        ("inside", "outside", "near", 0.2, "in map"),
        ("outside", "outside", "near", 0.7, "near map"),
    ],
)
def test_units_in_words(here, unit, statistic, share, words):
    assert reasons.describe_class("map", here, unit, statistic, share) == words


def test_every_statistic_that_is_not_a_level_has_words():
    assert set(STATISTICS["field"]) - reasons.TEXTURES.keys() <= {"value", "fine", "near", "wide"}
