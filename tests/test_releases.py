"""What a release holds, and that other people's tools can read it."""

import hashlib
import json

import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401  (adds the `rio` accessor)
import xarray as xr
from support import CRS, TRANSFORM, Survey, centres, field

import gossan
from gossan.errors import InputError


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    survey = Survey(tmp_path_factory.mktemp("published")).planted()
    survey.settings["name"] = "<script>alert(1)</script> $x^$"
    survey.grid["tile"] = 64
    return survey, survey.run()


@pytest.mark.parametrize(("store", "variable"), [("cube.zarr", "signal"), ("prospectivity/gold/maps.zarr", "score")])
def test_zarr_opens_in_xarray_and_gdal_with_its_crs(published, store, variable):
    path = published[1].path / store
    values = xr.open_zarr(path)[variable]
    assert values.dims == ("y", "x")
    assert values.rio.crs == CRS
    assert (values.x[0], values.y[0]) == centres(0, 0)
    for name in (f'ZARR:"{path}":/{variable}', path / variable):
        with rasterio.open(name) as raster:
            assert raster.crs == CRS
            assert raster.transform.almost_equals(TRANSFORM)
            np.testing.assert_array_equal(raster.read(1), values)


def test_a_sources_contribution_opens_in_gdal(published):
    with rasterio.open(f'ZARR:"{published[1].folder("gold")}/maps.zarr":/contribution:1') as raster:
        assert (raster.crs, raster.transform) == (CRS, TRANSFORM)
        np.testing.assert_array_equal(raster.read(1), published[1].maps("gold")["contribution"].sel(source="signal"))


def test_an_aligned_raster_passes_unchanged(published):
    np.testing.assert_array_equal(published[1].cube["signal"], field(1))


def test_the_geotiff_is_cloud_optimised_and_equals_the_score(published):
    release = published[1]
    with rasterio.open(release.folder("gold") / "score.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (raster.crs, raster.transform) == (CRS, TRANSFORM)
        np.testing.assert_array_equal(raster.read(1), release.maps("gold")["score"])


def test_percentiles_are_the_share_of_the_area_that_scores_lower(published):
    maps = published[1].maps("gold").load()
    for level in (50, 90, 99):
        assert float((maps["percentile"] > level).mean()) == pytest.approx(1 - level / 100, abs=0.02)


def test_the_manifest_records_inputs_versions_and_gates(published):
    survey, release = published
    manifest = release.manifest
    assert json.loads((survey.output / "latest.json").read_text()) == {"release": release.id}
    checksum = hashlib.sha256((survey.folder / "signal.tif").read_bytes()).hexdigest()
    assert manifest["inputs"]["signal.tif"]["sha256"] == checksum
    assert manifest["versions"]["numpy"] == np.__version__
    assert {gate["edge"] for gate in manifest["gates"]} == {"source", "cube", "features", "training", "maps", "release"}
    assert all(gate["passed"] for gate in manifest["gates"])


def test_names_stay_text_in_pages(published):
    survey, release = published
    for page in (survey.output / "index.html", release.folder("gold") / "report.html"):
        assert "<script>alert" not in page.read_text()
        assert "&lt;script&gt;alert" in page.read_text()


def test_releases_open_by_id_and_are_listed(published):
    survey, release = published
    assert gossan.open_release(survey.output, release.id) == gossan.open_release(survey.output) == release
    assert survey.cli("releases").stdout.split() == [release.id, "latest"]
    with pytest.raises(InputError, match="has no release"):
        gossan.open_release(survey.output, "../..")
    with pytest.raises(InputError, match="Did you mean 'gold'"):
        release.maps("golf")


def test_zeros_are_data_and_a_project_without_jobs_publishes_its_cube(survey):
    values = np.where(field(1) > 0, 1, 0).astype("u1")
    cube = survey.cube(flag={"kind": "raster", "path": survey.raster("flag.tif", values)})
    np.testing.assert_array_equal(cube["flag"], values)
    assert gossan.open_release(survey.output).jobs == []
