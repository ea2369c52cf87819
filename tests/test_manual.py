"""What the manual shows must work."""

import re
import runpy
import shutil

import lightgbm
import numpy as np
import pytest
import xarray
from manual import PAGES, ROOT, blocks, follow, snippets
from pydantic import TypeAdapter
from ruamel.yaml import YAML
from servers import s3_store
from support import SHARED, needs_real_data

from gossan.cli import main
from gossan.config.jobs import Model
from gossan.config.project import Project
from gossan.models.prospectivity.composition import make_model
from gossan.store.release import Release

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@needs_real_data
@pytest.mark.slow
def test_the_tutorial(tmp_path):
    shutil.copytree(SHARED / "data/cloncurry-iocg", tmp_path / "MPM-WofE/TESTDATA", copy_function=shutil.copyfile)
    offline = {"git clone": ": git clone", "cp -r": "cp -r --no-preserve=mode"}
    offline["run gossan.yaml\n"] = "run gossan.yaml --untracked\n"  # the demo's tests cover Prefect
    _, _, run, targets, broken, mended = follow("docs/tutorial.md", tmp_path, offline)
    assert "Every check passed" in run
    assert "does not clearly beat" in run
    assert "evidence" in targets
    assert "IOCG_Deposits.shp: no row lies in or near the area" in broken
    assert "Nothing has changed" in mended


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="GDAL's tools are not on PATH")
def test_the_analysts_page(demo, tmp_path):
    (tmp_path / "demo").symlink_to(demo.path.parents[2])
    printed = follow("docs/reading.md", tmp_path)
    total, score = printed[0].splitlines()[-2].split(" = ")
    assert float(total) == pytest.approx(float(score), abs=1e-4)
    assert "GDA94 / MGA zone 54" in printed[-1]


def test_the_gallery(demo, tmp_path, monkeypatch):
    (tmp_path / "demo").symlink_to(demo.path.parents[2])
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "docs/gallery.py"))["draw"](tmp_path)
    drawn = {file.name for file in tmp_path.glob("images/gallery/*")}
    assert drawn == {file.name for file in ROOT.glob("docs/images/gallery/*")}


@pytest.mark.slow
def test_the_data_engineers_page(demo, tmp_path):
    (tmp_path / "demo").symlink_to(demo.path.parents[2])
    assert "springs_distance" in follow("docs/data-engineering.md", tmp_path)[-1]


def test_the_snippet_for_compiled_trees():
    columns = np.random.default_rng(0).random((3, 200), "f4")
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(columns.T, columns[0] + columns[1]), 5)
    left = snippets("docs/models.md", booster=booster, X=columns)
    assert left["scores"] == pytest.approx(booster.predict(columns.T), abs=1e-5)
    assert left["shap"].sum(0) + left["trees"].base == pytest.approx(left["scores"], abs=1e-5)


def test_the_snippet_for_core_scans(demo, tmp_path):
    (tmp_path / "core_scans").mkdir()
    (tmp_path / "core_scans/hylogger.zarr").symlink_to(demo.path / "core_scans/scans.zarr")
    left = snippets("docs/core-scans.md", xarray=xarray, release=Release(tmp_path))
    assert set(left["swir"]["sensor"].values) == {"SWIR"}


def test_the_snippet_for_s3(survey, monkeypatch):
    survey.jobs["copper"] = survey.planted().jobs.pop("gold")
    survey.settings["publish"] = "s3://maps/national"
    with s3_store(monkeypatch) as client:
        client.create_bucket(Bucket="maps")
        release, left = survey.run(), snippets("docs/deployment.md")
        xarray.testing.assert_identical(left["score"], release.maps("copper")["score"])
    assert left["targets"]["rank"][0] == 1


@pytest.mark.slow
def test_the_snippet_for_flows(survey):
    release = survey.planted().run()
    assert f"{release.id} False" in follow("docs/operations.md", survey.folder)[0]


def test_the_reference_is_that_of_the_schema():
    writer = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert writer["PAGE"].read_text() == writer["Reference"]().page(), "Run `make docs`."


@each_page
def test_settings_are_valid(page):
    for text in (text for language, text in blocks(page) if language == "yaml"):
        for key, value in YAML(typ="safe").load(text).items():
            if key == "model":
                model = Model.model_validate(value)
                make_model(model.name, model.model_extra)
            else:
                TypeAdapter(Project.model_fields[key].rebuild_annotation()).validate_python(value)


@each_page
def test_commands_and_options_exist(page):
    for name, rest in re.findall(r"(?:`|^ *|bin/)gossan (\w+)([^`\n]*)", page.read_text(), re.MULTILINE):
        known = {option for parameter in main.commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= known


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings]
