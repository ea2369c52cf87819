"""`gossan init` and `gossan check`."""

import shutil
import zipfile

import numpy as np
import pytest
import shapely
from click.testing import CliRunner
from ruamel.yaml import YAML
from support import CRS, EAST, NORTH, PLACED, SHARED, SOUTH, WEST, centres, field, needs_real_data

import gossan
from gossan.cli import main
from gossan.datasets.demo import write_demo


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def edited(file, crs):
    file.write_text(file.read_text().replace("crs: EDIT", f"crs: {crs}").replace("unit: EDIT", "unit: ppm"))
    return file


def test_a_draft_needs_only_its_marked_edits(survey):
    survey.planted()
    x, y = centres(range(0, 70, 2), range(0, 70, 2))
    survey.table("soil: #1.csv", Easting=x, Northing=y, Cu_ppm=x % 37 + 1, Zn=5, Pb=7)
    survey.vector("study area.gpkg", [shapely.box(WEST, SOUTH, EAST, NORTH)])
    survey.raster("TMI.tif", field(3))
    survey.raster("geology.tif", (field(4) > 0).astype("u1") + 1)
    survey.text("notes.txt", "Nothing to see\nhere")
    with zipfile.ZipFile(survey.folder / "more.zip", "w") as archive:
        archive.write(survey.folder / "decoy.tif", "grids/decoy.tif")

    assert "3 marked EDIT" in cli("init", survey.folder).stdout
    draft = YAML().load(survey.file)
    assert dict(draft["grid"]) == {"crs": CRS, "cell": 100, "area": "study area.gpkg"}
    assert (draft["sources"]["tmi"]["quantity"], draft["sources"]["geology"]["categorical"]) == ("magnetic", True)
    assert f"would fit {CRS}" in survey.file.read_text()
    assert "# Left out: notes.txt" in survey.file.read_text()
    assert "still has 'crs: EDIT'" in cli("check", survey.file).stderr

    assert cli("run", edited(survey.file, CRS), "--untracked").exit_code == 0
    release = gossan.open_release(survey.output)
    assert {"signal", "decoy", "decoy-2", "soil_1_Cu", "geology"} <= set(release.cube)
    assert release.metrics("deposits")["training"]["deposits"] == 40
    assert "exists already" in cli("init", survey.folder).stderr


def test_the_demo_survey_is_told_apart(tmp_path):
    data = write_demo(tmp_path).with_name("synthetic-survey")
    cli("init", data)
    sources = YAML().load(data / "gossan.yaml")["sources"]
    kinds = {name: sources[name]["kind"] for name in ("faults", "geology", "gravity", "soils")}
    assert kinds == {"faults": "lines", "geology": "polygons", "gravity": "raster", "soils": "geochem"}
    assert sources["geology"]["column"] == "unit"


def test_whole_numbers_in_order_are_no_classes(survey):
    steps = np.digitize(field(1, sigma=8), np.linspace(-2, 2, 9)).astype("u1") + 1
    survey.text(survey.raster("density.tif", steps) + ".vat.dbf", "")
    survey.raster("map.tif", np.random.default_rng(0).permutation(11).astype("u1")[steps])
    cli("init", survey.folder)
    assert [name for name, keys in YAML().load(survey.file)["sources"].items() if "categorical" in keys] == ["map"]


def test_a_folder_without_evidence(tmp_path):
    assert "holds no evidence" in cli("init", tmp_path).stderr


@needs_real_data
@pytest.mark.parametrize(
    ("name", "crs", "job"), [("flinflon-vms", "EPSG:2957", "vms_cu"), ("curnamona", "EPSG:4283", "training_data_u")]
)
@pytest.mark.slow
def test_real_folders(tmp_path, name, crs, job):
    folder = shutil.copytree(SHARED / "data" / name, tmp_path / name)
    folder.chmod(0o755)
    cli("init", folder)
    assert cli("run", edited(folder / "gossan.yaml", crs), "--untracked").exit_code == 0
    assert gossan.open_release(folder / "out").metrics(job)["validation"]["model"]["search"] < 0.25


def with_soils(survey):
    x, y = centres(range(0, 70, 2), range(0, 70, 2))
    survey.table("soils.csv", x=x, y=y, Cu_ppb=["<10"] * 7 + ["<b>"] + [500] * 27, Notes="dry")
    survey.planted().sources["soils"] = {"kind": "geochem", "path": "soils.csv", **PLACED}
    return survey


def test_check_says_what_was_understood_and_writes_nothing(survey):
    result = with_soils(survey).cli("check")
    assert result.exit_code == 0
    for said in (
        "GDA94 / MGA zone 54",
        "Cu_ppb (Cu, ppb)",
        "Notes",
        "Cu 21%",
        "soils.csv, row 9",
        "covers 100%",
        "40 cells",
    ):
        assert said in result.stdout
    assert not survey.output.exists()


def test_check_reports_every_fault(survey):
    with_soils(survey).raster("signal.tif", field(1) * float("nan"))
    assert survey.cli("check").exit_code == 1
    del survey.sources["soils"]["crs"]
    result = survey.cli("check")
    assert result.exit_code == 2
    assert "no value in the area" in result.stderr
    assert "soils.csv: states no CRS" in result.stderr


def test_a_release_keeps_that_account_with_maps(survey):
    release = with_soils(survey).run()
    page = (release.path / "sources.html").read_text()
    assert "Cu_ppb (Cu, ppb)" in page
    assert page.count("<img") == len(release.cube)
