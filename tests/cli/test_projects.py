"""A bad project file or input gets one message with the file, the cause and the remedy."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from click.testing import CliRunner
from support import CRS, EAST, NORTH, PLACED, SOUTH, WEST, centres, contents, field, quarantine

from gossan.cli import main

GRID = f"name: t\ngrid: {{crs: {CRS}, cell: 100, area: [0, 0, 900, 900]}}\n"
SOURCE = "sources: {a: {kind: raster, path: a.tif}}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the project is not a set of keys"),
        ("grid: {}", "'name' is missing"),
        ("name: t", "has nothing to build"),
        ("name: t\nsorces: {}", "unknown key 'sorces'. Did you mean 'sources'?"),
        ("name: t\nname: u", "line 2: is not valid YAML"),
        ("name: t\ngrid:\n\tcell: 1", "line 3: is not valid YAML"),
        ("name: t\n" + SOURCE, "has sources but no 'grid'"),
        (
            GRID + "sources: {a: {kind: rastr, path: a}}",
            "'sources.a' has an unknown kind 'rastr'. Did you mean 'raster'?",
        ),
        (GRID + "sources: {a: {path: a}}", "'sources.a' has no 'kind'"),
        (GRID + "sources: {a: {kind: raster, paht: a}}", "'sources.a' has an unknown key 'paht'. Did you mean 'path'?"),
        (GRID + "sources: {../a: {kind: raster, path: a}}", "cannot name a folder"),
        (GRID.replace("100", "-5") + SOURCE, "'grid.cell' cannot be -5"),
        (GRID.replace("100", "true") + SOURCE, "'grid' has 'cell: true'. Give a number"),
        (GRID.replace("100", "0.001") + SOURCE, "past the limit"),
        (GRID.replace("100", "5000") + SOURCE, "under two cells across"),
        (GRID.replace("0, 0, 900", "900, 0, 0") + SOURCE, "'grid.area' is neither a file nor a box"),
        (GRID.replace(CRS, "EPSG:4326") + SOURCE, "not in metres"),
        (GRID.replace(CRS, "EPSG:2263") + SOURCE, "not in metres"),
        (GRID.replace(CRS, "MGA54") + SOURCE, "not a known CRS"),
        (GRID + SOURCE + "prospectivity: {j: {deposits: {path: a.tif}, model: atuo}}", "Did you mean 'auto'?"),
        (GRID + SOURCE + "prospectivity: {j: {deposits: {path: a.tif}, model: {tres: 5}}}", "Did you mean 'trees'?"),
        (GRID + SOURCE + "prospectivity: {j: {deposits: {path: a.tif}, model: {trees: 0}}}", "out of range"),
        (GRID + SOURCE + "prospectivity: {j: {deposits: {path: a.tif}, background: barren}}", "has no 'barren'"),
    ],
)
def test_a_bad_project_file(survey, text, message):
    survey.raster("a.tif", field(1))
    survey.file.write_text(text)
    result = CliRunner().invoke(main, ["run", str(survey.file), "--untracked"], catch_exceptions=False)
    assert result.exit_code == 2
    assert result.stderr.count("\n") == 1
    assert str(survey.file) in result.stderr
    assert message in result.stderr


def test_unusable_inputs_are_named(survey):
    def raster(path):
        return survey.refusal(a={"kind": "raster", "path": path})

    survey.raster("magnetics.tif", field(1))
    assert "magnetcs.tif: no such file. Did you mean 'magnetics.tif'?" in raster("magnetcs.tif")
    assert "page.tif: cannot be read" in raster(survey.text("page.tif", "<html>Not found</html>"))
    assert "bare.tif: states no CRS. Add 'crs'" in raster(survey.raster("bare.tif", field(1), crs=None))
    (survey.folder / "cut.tif").write_bytes((survey.folder / "magnetics.tif").read_bytes()[:9000])
    assert "cut.tif: cannot be read" in raster("cut.tif")
    table = {"kind": "points", "path": survey.table("t.csv", east=[1], y=[2])}
    assert "t.csv: states no CRS" in survey.refusal(a=table)
    assert "t.csv: has no column 'eats'. Did you mean 'east'?" in survey.refusal(a=table | PLACED | {"x": "eats"})
    assert "f.shp: cannot be read" in survey.refusal(a={"kind": "lines", "path": survey.text("f.shp", "nonsense")})


def test_layers_may_not_share_a_name(survey):
    survey.sources["f"] = {"kind": "points", **survey.sites("f.csv", [1], [1])}
    assert "has the same name as" in survey.refusal(
        f_distance={"kind": "raster", "path": survey.raster("a.tif", field(1))}
    )


def test_an_output_that_cannot_be_a_folder(survey):
    survey.planted().settings["output"] = "signal.tif"
    assert "Check the disk's space and permissions" in survey.refusal()


def test_an_empty_or_misplaced_raster_fails_its_gate(survey):
    empty = survey.raster("empty.tif", field(1) * np.nan)
    assert "empty.tif, has no value in the area" in survey.refusal(1, a={"kind": "raster", "path": empty})
    far = survey.raster("far.tif", field(1), rasterio.Affine(100, 0, 100_000, 0, -100, NORTH))
    assert "far.tif lies outside the grid" in survey.refusal(1, a={"kind": "raster", "path": far})


def test_bad_rows_are_quarantined_and_too_many_publish_nothing(survey):
    def springs(bad):
        x, y = centres(np.arange(40), np.arange(40))
        survey.table("s.csv", x=["=1+1"] * bad + list(x[bad:]), y=y)

    springs(bad=1)
    survey.sources["springs"] = {"kind": "points", "path": "s.csv", **PLACED}
    assert quarantine(survey.run()).to_dict("records") == [
        {
            "source": "springs",
            "file": "s.csv",
            "row": 2,
            "column": "x",
            "value": "'=1+1",
            "reason": "easting is missing or impossible",
        }
    ]
    before = contents(survey.output / "releases")
    springs(bad=20)
    assert "20 of 40 rows are bad" in survey.refusal(status=1)
    assert contents(survey.output / "releases") == before
    assert len((survey.output / "last-failure/quarantine.csv").read_text().splitlines()) == 21
    assert not json.loads((survey.output / "last-failure/gates.json").read_text())[-1]["passed"]

    survey.sources["springs"]["gate"] = {"max_quarantined": 0.6}
    assert survey.run().manifest["quarantined"] == 20
    assert not (survey.output / "last-failure").exists()


def test_filtered_and_outside_rows_are_counted_not_quarantined(survey):
    x, y = centres([1, 2, 3, 4, 900], [1, 2, 3, 4, 900])
    path = survey.table("s.csv", x=x, y=y, metal=["Cu", "Au; cu", "Cue", "", "Cu"])
    survey.sources["s"] = {"kind": "points", "path": path, "where": {"metal": "Cu"}, **PLACED}
    rows = survey.run().manifest["sources"]["s"]["rows"]
    assert rows == {"read": 5, "left_out": 2, "quarantined": 0, "outside": 1, "usable": 2}
    survey.sources["s"]["where"] = {"metal": "Zn"}
    assert "its column 'metal' holds Cu, Au; cu, Cue" in survey.refusal(status=1)


def test_the_area_may_be_a_raster_without_a_crs_or_some_polygons(survey):
    survey.sources["a"] = {"kind": "raster", "path": survey.raster("a.tif", field(1))}
    survey.grid["area"] = survey.raster("mask.tif", (field(2) > 0).astype("u1"), crs=None, nodata=0)
    np.testing.assert_array_equal(survey.cube()["a"], np.where(field(2) > 0, field(1), np.nan))
    halves = [shapely.box(WEST, SOUTH, WEST + 4000, NORTH), shapely.box(WEST + 4000, SOUTH, EAST, NORTH)]
    survey.grid["area"] = {"path": survey.vector("states.gpkg", halves, state=["W", "E"]), "where": {"state": "E"}}
    np.testing.assert_array_equal(survey.cube()["a"], field(1)[:, 40:])
