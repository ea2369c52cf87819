"""A confidential source informs the model, and none of its values is published."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from support import EAST, NORTH, PLACED, SOUTH, WEST, Survey, centres, contents, field

TELLTALE = re.compile(
    rb"(?<![\w.+/])7777\d{0,2}\.\d|Klondike|hush-hush|777,7\d\d\b(?![,\]\d])|soils_Cu|Cu in soils|map_unit"
)


def with_secrets(folder, confidential=True, bad_rows=1):
    survey, rng = Survey(folder).planted(), np.random.default_rng(0)
    survey.raster("signal.tif", 777_750 + 8 * field(1))
    x, y = centres(rng.uniform(0, 70, 100), rng.uniform(0, 90, 100))
    assays = ["hush-hush"] * bad_rows + list(7777 + rng.random(100 - bad_rows))
    halves = [shapely.box(WEST, SOUTH, WEST + 4000, NORTH), shapely.box(WEST + 4000, SOUTH, EAST, NORTH)]
    survey.sources["soils"] = {"kind": "geochem", "path": survey.table("soils.csv", x=x, y=y, Cu_ppm=assays), **PLACED}
    survey.sources["soils"]["targeted"] = False
    survey.sources["map"] = {
        "kind": "polygons",
        "path": survey.vector("map.gpkg", halves, unit=["Klondike 1", "Klondike 2"]),
        "column": "unit",
    }
    cover = survey.raster("cover.tif", 7777.5 + field(3) / 10)
    survey.sources["cover"] = {"kind": "raster", "path": cover, "quantity": "cover_thickness"}
    for name in ("signal", "soils", "map", "cover"):
        survey.sources[name]["confidential"] = confidential
    return survey


def leaks(survey):
    return sorted({file.name for file, content in contents(survey.output).items() if TELLTALE.search(content)})


@pytest.fixture(scope="module")
def openly(tmp_path_factory):
    survey = with_secrets(tmp_path_factory.mktemp("openly"), confidential=False)
    return survey, survey.run()


def test_values_are_withheld_and_the_score_is_the_same(tmp_path, openly):
    assert {"manifest.json", "quarantine.csv", "tiles.jsonl", "model.json"} <= set(leaks(openly[0]))
    assert {"report.html", "targets.csv", "targets.gpkg", "metrics.json"} <= set(leaks(openly[0]))
    survey = with_secrets(tmp_path)
    release = survey.run()
    assert leaks(survey) == []
    assert list(release.cube) == ["decoy"]
    assert {path.name for path in (release.path / "cube.zarr").glob("[!.]*")} == {"decoy", "spatial_ref", "x", "y"}
    xr.testing.assert_identical(release.maps("gold"), openly[1].maps("gold"))
    assert survey.cli("verify").exit_code == 0
    assert "hush-hush" in (tmp_path / "out.private/withheld" / release.id / "quarantine.csv").read_text()


def test_a_source_marked_later_leaves_the_report_though_the_model_is_kept(tmp_path):
    survey = with_secrets(tmp_path, confidential=False)
    first = survey.run()
    release = with_secrets(tmp_path).run()
    assert release.manifest["prospectivity"]["gold"]["trained_in"] == first.id
    assert not [file for file, content in contents(release.path).items() if TELLTALE.search(content)]
    assert ["by_cover" in each.metrics("gold")["validation"] for each in (first, release)] == [True, False]
    table = pd.read_csv(release.folder("gold") / "targets.csv")
    assert table["evidence"][0].startswith("signal (confidential)")
    assert table["cover_m"].isna().all()
    # Pictures are packed, so a search of the page's bytes would miss them.
    page = (release.folder("gold") / "report.html").read_text()
    data = json.loads(re.search("const DATA = (.*);</script>", page)[1])
    pictures = [*data["pictures"][4:], *(each for target in data["targets"] for each in target["pictures"][1:])]
    assert {each["title"] for each in [*pictures, *data["understanding"]["layers"]]} == {"decoy"}


def test_updates_reuse_what_was_withheld_and_still_see_drift(tmp_path):
    survey = with_secrets(tmp_path)
    first = survey.run()
    survey.raster("decoy.tif", field(2) + 0.1 * field(3))
    second = survey.run()
    assert second.manifest["prospectivity"]["gold"]["trained_in"] == first.id
    assert second.manifest["tiles"]["cube"]["computed"] == 1
    survey.raster("signal.tif", 10 * (777_750 + 8 * field(1)))
    assert "signal changed by a factor of 10" in survey.refusal(status=1)
    assert leaks(survey) == []


def test_a_failed_gate_quotes_no_value(tmp_path):
    survey = with_secrets(tmp_path, bad_rows=50)
    assert "hush" not in survey.refusal(status=1)
    assert leaks(survey) == []
    assert "hush-hush" in (tmp_path / "out.private/last-failure/gates.json").read_text()


def test_only_a_source_can_be_confidential(survey):
    survey.planted().jobs["gold"]["deposits"]["confidential"] = True
    assert "Only a source that is gridded can be" in survey.refusal()
