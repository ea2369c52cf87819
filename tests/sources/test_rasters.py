import numpy as np
import pytest
from rasterio import Affine
from rasters import write_table
from support import HEIGHT, TRANSFORM, WIDTH, Survey, contents, field

from gossan.features.resampling import LevelStep, fit_shifts
from gossan.sources import rasters
from gossan.store.layers import Layer

TRUTH = 100 + 10 * field(0, sigma=6)


def piece(survey, name, rows, columns, level=0, values=TRUTH, finer=1):
    pixels = values[slice(*rows), slice(*columns)].repeat(finer, 0).repeat(finer, 1) + np.float32(level)
    survey.raster(f"{name}.tif", pixels, TRANSFORM @ Affine.translation(columns[0], rows[0]) @ Affine.scale(1 / finer))


def mosaic(survey, **settings):
    return survey.cube(mag={"kind": "raster", "path": "*.tif", "mosaic": True, "level": True, **settings}).mag.values


def fitted(survey):
    return {name: own["shift"] for name, own in survey.run().manifest["sources"]["mag"]["fit"]["shifts"]["mag"].items()}


def test_shifts_are_removed_along_a_chain_and_across_a_border(survey):
    piece(survey, "a", (0, 70), (0, 40))
    piece(survey, "b", (0, 70), (30, 60), 250)
    piece(survey, "c", (0, 70), (50, 75), -80)
    piece(survey, "d", (0, 70), (75, 90), 33)
    survey.raster("elsewhere.tif", TRUTH, TRANSFORM @ Affine.translation(900, 0))
    values = mosaic(survey)
    np.testing.assert_allclose(values[:, :75], TRUTH[:, :75], atol=1e-3)
    np.testing.assert_allclose(values[:, 75:], TRUTH[:, 75:], atol=1)
    assert fitted(survey) == pytest.approx({"a.tif": 0, "b.tif": -250, "c.tif": 80, "d.tif": -33}, abs=1)


@pytest.mark.parametrize(("quantity", "step"), [(None, 50), ("elevation", 50), ("gravity", 50), ("magnetic_rtp", 0)])
def test_only_magnetics_are_shifted_by_default(survey, quantity, step):
    piece(survey, "a", (0, 70), (0, 60))
    piece(survey, "b", (0, 70), (50, 90), 50)
    values = mosaic(survey, level=None, quantity=quantity, derive=[])
    np.testing.assert_allclose((values - TRUTH)[35, [10, 80]], [0, step], atol=1e-3)


def test_a_class_keeps_its_name_whatever_each_file_numbers_it(survey):
    tables = {"a": {10: "Granite", 20: "Basalt"}, "b": {10: "Basalt", 20: "Shale"}}
    halves = np.where(np.indices(TRUTH.shape)[0] < 35, 10, 20).astype("f4")
    for (name, table), columns in zip(tables.items(), [(0, 45), (45, 90)], strict=True):
        piece(survey, name, (0, 70), columns, values=halves)
        write_table(survey.folder / f"{name}.tif", Value=list(table), Rock=list(table.values()))

    def corners():
        layer = survey.cube(rock={"kind": "raster", "path": "*.tif", "mosaic": True, "categorical": True}).rock
        assert layer.class_codes == [10, 20, 21]
        return [layer.classes[layer.class_codes.index(code)] for code in layer.values[::69, ::89].ravel()]

    assert corners() == ["Granite", "Basalt", "Basalt", "Shale"]
    write_table(survey.folder / "b.tif", Value=[10, 20], Rock=["Basalt", "Slate"])
    assert corners() == ["Granite", "Basalt", "Basalt", "Slate"]
    (survey.folder / "b.tif.vat.dbf").unlink()
    assert "name their classes, but not b.tif" in survey.refusal()


def test_finer_lies_over_coarser_and_keeps_its_anomaly(survey):
    detailed = TRUTH.copy()
    detailed[30:36, 40:46] += 500
    detailed[25, 50] = np.nan
    piece(survey, "a", (10, 60), (20, 70), 40, detailed, finer=2)
    piece(survey, "z", (0, 70), (0, 90))
    np.testing.assert_allclose(mosaic(survey), np.where(np.isnan(detailed), TRUTH, detailed), atol=1e-3)


def test_seams_are_feathered_whatever_the_tile_size(tmp_path):
    results = []
    for tile in (32, 512):
        survey = Survey(tmp_path / str(tile))
        survey.grid["tile"] = tile
        piece(survey, "a", (0, 70), (0, 60), 0, 0 * TRUTH)
        piece(survey, "b", (0, 70), (28, 90), 90, 0 * TRUTH, finer=2)
        results.append(mosaic(survey, level=False))
    np.testing.assert_array_equal(*results)
    assert (results[0][35, 27], results[0][35, 37]) == (0, 90)
    assert 0 < np.diff(results[0][35]).max() < 16


def test_a_new_survey_is_fitted_to_the_old_and_touches_only_its_tiles(survey, monkeypatch):
    survey.grid["tile"] = 32
    piece(survey, "a", (0, 70), (0, 60))
    piece(survey, "b", (0, 70), (40, 90), 20, TRUTH + field(5))
    before, old = mosaic(survey), fitted(survey)
    scanned, scan = [], rasters.open_bands
    monkeypatch.setattr(rasters, "open_bands", lambda file, *rest: scanned.append(file.name) or scan(file, *rest))
    piece(survey, "c", (4, 26), (36, 58), -700, finer=2)
    after = mosaic(survey)
    assert scanned == ["c.tif"]
    assert fitted(survey) == {**old, "c.tif": pytest.approx(700, abs=0.5)}
    assert survey.run().manifest["tiles"]["cube"] == {"computed": 1, "reused": 8}
    np.testing.assert_array_equal(after[26:], before[26:])


def test_classes_are_neither_shifted_nor_blended(survey):
    piece(survey, "a", (0, 70), (0, 60), 3, 0 * TRUTH)
    piece(survey, "b", (0, 70), (40, 90), 8, 0 * TRUTH)
    expected = np.broadcast_to(np.where(np.arange(WIDTH) < 40, 3, 8), (HEIGHT, WIDTH))
    np.testing.assert_array_equal(mosaic(survey, categorical=True), expected)


def test_a_loop_shares_its_misfit_and_islands_keep_their_level():
    steps = [LevelStep(0, 1, -10, 100), LevelStep(1, 2, -10, 100), LevelStep(0, 2, -23, 100)]
    assert fit_shifts(steps, [9, 1, 1, 1], {}) == pytest.approx([0, -11, -22, 0])
    assert fit_shifts(steps, [9, 1, 1, 1], {2: 5.0}) == pytest.approx([27, 16, 5, 0])
    assert fit_shifts([], [1], {}) == [0]


def geology(survey):
    """Granite (110) lies under the deposits, and shale (250) elsewhere."""
    codes = np.where(field(1) > 1, 110, 250).astype("u1")
    survey.planted().sources.clear()
    survey.sources["geology"] = {"kind": "raster", "path": survey.raster("geology.tif", codes), "categorical": True}
    return codes


def name_geology(survey):
    write_table(survey.folder / "geology.tif", Value=[110, 250, 300], Rock=["Granite", "Shale", "Tuff"])


def test_named_classes_keep_their_codes_for_expressions_and_fuzzy_rules(survey):
    codes = geology(survey)
    name_geology(survey)
    survey.sources["granite"] = {"kind": "expression", "formula": "geology == 110"}
    survey.jobs.clear()
    for job, unit in {"by_code": 110, "by_name": "Granite"}.items():
        rule = {"or": [{"layer": "geology", "classes": {unit: 0.9}, "otherwise": 0.1}] * 2}
        survey.jobs[job] = {"model": {"name": "fuzzy", "system": rule}, "products": ["score"]}
    release = survey.run()
    np.testing.assert_array_equal(release.cube.geology, codes)
    np.testing.assert_array_equal(release.cube.granite, codes == 110)
    assert release.cube.geology.classes == ["Granite", "Shale", "Tuff"]
    assert release.cube.geology.class_codes == [110, 250, 300]
    for job in survey.jobs:
        np.testing.assert_allclose(release.maps(job)["score"], np.log(np.where(codes == 110, 9, 1 / 9)), atol=1e-3)


def test_a_model_that_knows_units_by_code_outlives_their_naming(survey):
    geology(survey)
    survey.jobs["gold"]["products"] = ["score"]
    before = survey.run()
    scores = before.maps("gold")["score"].load()
    model = contents(before.folder("gold") / "model")
    name_geology(survey)
    after = survey.run()
    assert contents(after.folder("gold") / "model") == model
    np.testing.assert_array_equal(after.maps("gold")["score"], scores)


def test_a_unit_is_found_by_its_name_or_its_code_in_a_raster():
    raster = Layer("rock", "rock", "a.tif", "", "classes", classes=["Granite", "7"], class_codes=[7, 111])
    assert [raster.unit_code(unit) for unit in ("Granite", "7", "111")] == [7, 111, 111]
    assert [raster.unit_name(code) for code in (np.float32(7), 5)] == ["Granite", "5"]
    assert raster.preferred_name("111") == "7"
    polygons = Layer("rock", "rock", "a.shp", "", "classes", classes=["(none)", "Granite"])
    assert polygons.unit_code("Granite") == 1
    assert np.isnan([polygons.unit_code("1"), raster.unit_code("Basalt")]).all()
