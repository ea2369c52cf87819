"""Results depend on neither tile size nor scheduler, and only what changed is made again."""

import os
import shutil

import numpy as np
import pytest
import xarray as xr
from support import CELL, NORTH, WEST, Survey, contents, field
from surveys import every_kind

from gossan.jobs.prospectivity import scoring


@pytest.fixture(scope="module")
def in_one_tile(tmp_path_factory):
    return every_kind(tmp_path_factory.mktemp("whole"), 512).run()


def assert_same_results(release, other):
    xr.testing.assert_identical(release.cube, other.cube)
    xr.testing.assert_identical(release.maps("gold"), other.maps("gold"))
    assert release.metrics("gold") == other.metrics("gold")


@pytest.mark.parametrize("tile", [32, 48])
def test_results_do_not_depend_on_tile_size(tmp_path, in_one_tile, tile):
    assert_same_results(every_kind(tmp_path, tile).run(), in_one_tile)


def test_a_job_is_the_same_whatever_its_name_products_and_companions(tmp_path, in_one_tile):
    survey = every_kind(tmp_path, 512)
    survey.jobs["another"] = {"deposits": survey.sites("others.csv", [5, 9, 20, 33], [7, 50, 31, 44])}
    survey.jobs["renamed"] = survey.jobs.pop("gold") | {"products": ["score"]}
    survey.settings["sources"] = dict(reversed(survey.sources.items()))
    release = survey.run()
    assert list(release.maps("renamed").data_vars) == ["score"]
    assert not (release.folder("renamed") / "report.html").exists()
    xr.testing.assert_identical(release.maps("renamed")["score"], in_one_tile.maps("gold")["score"])


def test_nothing_is_published_outside_the_area(in_one_tile):
    outside = xr.open_zarr(in_one_tile.path / "area.zarr")["area"].isnull()
    assert 0.1 < outside.mean() < 0.5
    assert (in_one_tile.maps("gold")["score"].isnull() == outside).all()
    assert not in_one_tile.cube.where(outside).count().to_array().any()


def test_an_unchanged_project_recomputes_and_publishes_nothing(survey, monkeypatch):
    first = survey.planted().run()
    before = contents(survey.output / "releases")
    os.utime(survey.folder / "signal.tif")
    monkeypatch.setattr("gossan.store.engine.Engine.build", lambda *_: pytest.fail("a step ran"))
    result = survey.cli("run", "--untracked")
    assert f"Nothing has changed since {first.path}" in result.stdout
    assert contents(survey.output / "releases") == before


def test_retraining_to_the_same_result_publishes_nothing(survey):
    assert survey.planted().run() == survey.run(retrain=True)


def test_a_moved_project_is_up_to_date(tmp_path):
    survey = Survey(tmp_path / "here").planted()
    first = survey.run()
    shutil.move(survey.folder, tmp_path / "there")
    moved = Survey(tmp_path / "there")
    moved.settings = survey.settings
    assert moved.run().id == first.id


def test_an_edit_that_keeps_size_and_date_is_noticed(survey, monkeypatch):
    monkeypatch.setattr("gossan.store.fingerprints.SETTLED_NS", 0)
    survey.cube(layer={"kind": "raster", "path": survey.raster("layer.tif", field(1))})
    status = (survey.folder / "layer.tif").stat()
    survey.raster("layer.tif", field(2))
    os.utime(survey.folder / "layer.tif", ns=(status.st_atime_ns, status.st_mtime_ns))
    np.testing.assert_array_equal(survey.cube()["layer"], field(2))


def test_a_local_change_is_rescored_locally_with_the_published_model(survey):
    survey.planted().grid.update(tile=32, area=[WEST, NORTH - 64 * CELL, WEST + 256 * CELL, NORTH])
    wide = field(1, shape=(64, 256))
    survey.raster("signal.tif", wide)
    first = survey.run()
    wide[:8, -8:] += 3
    survey.raster("signal.tif", wide)
    second = survey.run()

    assert second.manifest["prospectivity"]["gold"]["trained_in"] == first.id
    assert second.manifest["tiles"]["cube"] == {"computed": 16, "reused": 16}
    assert second.manifest["tiles"]["score"] == {"computed": 6, "reused": 10}
    for chunk, shared in (("0.0", True), ("0.7", False)):
        files = [release.path / "cube.zarr/signal" / chunk for release in (first, second)]
        assert files[0].samefile(files[1]) == shared
    moved = second.maps("gold")["score"] != first.maps("gold")["score"]
    assert moved[:8, -8:].any()
    assert not moved[:, :200].any()


@pytest.mark.parametrize(("column", "tiles"), [(192, 1), (160, 2), (225, 2)])
def test_a_neighbouring_tile_is_rescored_only_if_the_change_is_within_its_reach(survey, column, tiles):
    survey.planted().grid.update(tile=128, area=[WEST, NORTH - 64 * CELL, WEST + 384 * CELL, NORTH])
    survey.jobs["gold"]["products"] = ["score"]
    survey.raster("signal.tif", wide := field(1, shape=(64, 384)))
    survey.run()
    wide[30, column] += 3
    survey.raster("signal.tif", wide)
    assert survey.run().manifest["tiles"]["score"]["computed"] == tiles


@pytest.mark.parametrize("change", ["labels", "settings", "layers", "flag"])
def test_what_retrains_a_job(survey, change):
    survey.planted().run()
    survey.raster("decoy.tif", field(9))
    if change == "labels":
        survey.planted(deposits=41)
    elif change == "settings":
        survey.jobs["gold"]["block"] = 1500
    elif change == "layers":
        del survey.sources["decoy"]
    release = survey.run(retrain=change == "flag")
    assert release.manifest["prospectivity"]["gold"]["trained_in"] == release.id


def test_a_link_to_a_source_is_no_change(survey, monkeypatch):
    score = scoring.score
    monkeypatch.setattr(
        scoring, "score", lambda *given: (os.link(survey.folder / "decoy.tif", survey.folder / "twin"), score(*given))
    )
    assert survey.planted().outcome().is_new


def test_a_source_that_changes_during_a_run_publishes_nothing(survey, monkeypatch):
    survey.planted()
    score = scoring.score
    monkeypatch.setattr(scoring, "score", lambda *given: (survey.raster("decoy.tif", field(9)), score(*given)))
    assert "decoy.tif: changed while it was being read" in survey.refusal()
    monkeypatch.undo()
    np.testing.assert_array_equal(survey.cube()["decoy"], field(9))
