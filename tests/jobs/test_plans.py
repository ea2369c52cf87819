"""The path that jobs without a grid share, and the drift of drillholes, from one release to the next."""

import copy
import json
import shutil

import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
import xarray as xr
from pystac.validation import validate_dict
from servers import s3_store
from support import CRS, EAST, NORTH, SOUTH, WEST, Survey, field, products, writable

import gossan
from gossan.errors import InputError
from gossan.flows.tracking import MOST_FIGURES, headlines
from gossan.jobs import Kind

HOLES, LENGTH = 12, 40
BLOCKS, GRADES = "block_models/copper", "core_grades/copper"


def drilled(folder):
    survey, rng = Survey(folder), np.random.default_rng(0)
    names, (number, depth) = np.array([f"DD{n:02}" for n in range(HOLES)]), np.divmod(np.arange(HOLES * LENGTH), LENGTH)
    core = pd.DataFrame({"hole": names[number], "depth_from": depth, "depth_to": depth + 1})
    ore, n = (depth - number) // 8 == 1, np.arange(HOLES)
    chlorite = 0.5 * ore + 0.3 * rng.random(len(ore))
    tables = {
        "collars": {"hole": names, "x": WEST + n % 4 * 50, "y": NORTH - n // 4 * 50, "z": 200, "length": LENGTH},
        "assays": core.assign(Cu_ppm=(np.where(ore, 9000, 100) * rng.lognormal(0, 0.3, len(ore))).round(), Zn_ppm=50),
        "lithology": core[::10].assign(depth_to=depth[::10] + 10, rock=["Cover", *["Schist"] * 3] * HOLES),
    }
    holes = {name: {"path": survey.table(f"{name}.csv", **table)} for name, table in tables.items()}
    holes["lithology"]["column"] = "rock"
    survey.table("scans.csv", **core.assign(Chlorite=chlorite, Kaolinite=1 - chlorite).round(3))
    survey.sources["holes"] = {"kind": "drillholes", "crs": CRS, **holes}
    del survey.settings["grid"]
    return survey


def edit(survey, name, change):
    change(pd.read_csv(survey.folder / name)).to_csv(survey.folder / name, index=False)


def changes(release):
    return json.loads((release.path / "changes.json").read_text())


def fates(release):
    return {job: change["fate"] for job, change in changes(release)["other_jobs"].items()}


def record(release, job):
    kind, name = job.split("/")
    return release.manifest[kind][name]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Two kinds of job with one name, and no grid."""
    survey = drilled(tmp_path_factory.mktemp("jobs") / "live")
    survey.sources["scans"] = {"kind": "core_scans", "path": "scans.csv"}
    blocks = {"size": 20, "density": 2.7, "model": {"trees": 10}, "folds": 3, "grades": "Cu"}
    grades = {"core_scans": "scans", "elements": {"Cu": "0.3 %"}, "model": "trees", "prospect": 10}
    survey.settings["block_models"] = {"copper": {"drillholes": "holes", **blocks}}
    survey.settings["core_grades"] = {"copper": {"drillholes": "holes", **grades}}
    survey.run()
    return survey, shutil.copytree(survey.folder, survey.folder.with_name("saved"))


@pytest.fixture
def live(template):
    """That project and its first release, in the place where it was made."""
    survey, saved = template
    shutil.rmtree(survey.folder)
    shutil.copytree(saved, survey.folder)
    return copy.deepcopy(survey)


@pytest.fixture
def first(live):
    return gossan.open_release(live.output)


@pytest.fixture
def no_training(monkeypatch):
    for kind in ("block_models", "core_grades"):
        monkeypatch.setattr(Kind(kind).training, "train", lambda *_: pytest.fail("A job was trained."))


def test_two_kinds_of_job_may_share_a_name(live, first):
    assert "probability" in first.blocks("copper")
    assert "exceedance" in first.grades("copper")
    with pytest.raises(InputError, match=f"Give one of {GRADES}"):
        first.metrics("copper")
    index = (live.output / "index.html").read_text()
    assert all(f"{first.id}/{job}/report.html" in index for job in (BLOCKS, GRADES))
    assert live.outcome()[:3] == (first, False, [])


def test_new_settings_keep_the_model_and_other_jobs_are_carried_over(live, first, no_training):
    live.settings["block_models"]["copper"]["density"] = 5.4
    second = live.run()
    assert fates(second) == {GRADES: "unchanged", BLOCKS: "rescored"}
    assert "grid or the area changed" not in (second.path / "changes.html").read_text()
    assert record(second, BLOCKS)["trained_in"] == first.id
    tonnes = [release.metrics(BLOCKS)["blocks"]["tonnes"] for release in (first, second)]
    assert tonnes[1] == pytest.approx(2 * tonnes[0])

    files = products(first.folder(GRADES))
    assert products(second.folder(GRADES)) == files
    assert second.id in (second.folder(GRADES) / "report.html").read_text(encoding="utf-8")
    shared = {name for name in files if (first.folder(GRADES) / name).samefile(second.folder(GRADES) / name)}
    assert shared == {name for name in files if name.parts[0] == "grades.zarr" and name.name[0] != "."}


def test_new_labels_train_only_the_job_that_learns_them(live, first):
    edit(live, "lithology.csv", lambda logs: logs[:-1])
    second = live.run()
    assert fates(second) == {GRADES: "unchanged", BLOCKS: "retrained"}
    assert changes(second)["tables"] == {"holes.lithology": [48, 47]}
    assert "<th>Before</th>" in (second.path / "changes.html").read_text()


def test_rounding_errors_in_places_train_nothing(live, first, no_training):
    """As another processor makes, in desurveying and in fitting the ground."""
    edit(live, "collars.csv", lambda collars: collars.assign(x=collars.x + 1e-9, z=collars.z - 1e-11))
    assert set(fates(live.run()).values()) <= {"unchanged", "rescored"}


def test_a_damaged_job_is_not_carried_over(live, first, no_training):
    writable(next((first.folder(BLOCKS) / "blocks.zarr/rock").glob("0*"))).write_bytes(b"rot")
    live.settings["core_grades"] = {}
    second = live.run()
    assert second.jobs == [BLOCKS]
    assert second.blocks("copper")["rock"].max() == 1
    verified = live.cli("verify", "--all")
    assert (verified.exit_code, verified.stdout) == (1, f"{second.id} is whole.\n")
    assert "blocks.zarr/rock" in verified.stderr


def test_retraining_replaces_a_release_only_if_it_is_damaged(live, first):
    assert live.run(retrain=True) == first
    writable(first.folder(BLOCKS) / "model/metrics.json").write_text("{")
    second = live.run(retrain=True)
    assert record(second, BLOCKS)["trained_in"] == second.id != first.id
    assert live.cli("verify").exit_code == 0


def test_a_grid_may_come_and_go_and_regional_runs_leave_these_jobs(live, first):
    assert "no maps to update" in live.cli("run", "--untracked", "--region", "West").stderr
    live.sources["signal"] = {"kind": "raster", "path": live.raster("signal.tif", field(1))}
    states = live.vector("states.gpkg", [shapely.box(WEST, SOUTH, EAST, NORTH)], name=["West"])
    live.settings |= {"grid": live.grid, "regions": {"path": states, "column": "name"}}
    gridded = live.run()
    assert set(fates(gridded).values()) == {"rescored"}  # their maps draw the regions

    edit(live, "lithology.csv", lambda logs: logs[:-1])
    live.raster("signal.tif", field(1) + 0.1)
    regional = live.run(region="West")
    assert fates(regional) == {GRADES: "unchanged", BLOCKS: "due"}
    assert products(regional.folder(BLOCKS)) == products(gridded.folder(BLOCKS))

    del live.sources["signal"], live.settings["grid"], live.settings["regions"]
    last = live.run()
    assert fates(last) == {GRADES: "rescored", BLOCKS: "retrained"}
    assert last == gossan.open_release(live.output)


def test_a_release_without_a_grid_is_catalogued_and_read_from_s3(live, first, monkeypatch):
    item = json.loads((first.path / "item.json").read_text())
    validate_dict(item, extensions=[])
    middle = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(WEST + 75, NORTH - 50)
    assert shapely.geometry.shape(item["geometry"]).centroid.coords[0] == pytest.approx(middle, abs=1e-4)
    assert {f"{BLOCKS}/blocks.zarr", f"{GRADES}/intervals.parquet", "core_scans/scans.zarr"} <= set(item["assets"])
    with s3_store(monkeypatch) as client:
        client.create_bucket(Bucket="maps")
        live.settings["publish"] = "s3://maps/drilling"
        assert live.run() == first
        remote = gossan.open_release("s3://maps/drilling")
        xr.testing.assert_identical(remote.blocks("copper").load(), first.blocks("copper").load())
        xr.testing.assert_identical(remote.grades("copper").load(), first.grades("copper").load())
        assert len({(each.folder(BLOCKS) / "tonnage.csv").read_bytes() for each in (remote, first)}) == 1


def test_prefect_is_sent_a_bounded_number_of_figures():
    figures = headlines({"by_class": {f"type {n}": {"f1": 0.5} for n in range(500)}, "held_out": {"accuracy": 0.91234}})
    assert (len(figures), figures[0]) == (MOST_FIGURES, ("held_out.accuracy", 0.9123))


BREAKAGES = {
    "holes.lithology shrank from 48 rows to 24": ("lithology.csv", lambda logs: logs[:24]),
    "factor of 0.001 in 100%": ("assays.csv", lambda assays: assays.rename(columns={"Cu_ppm": "Cu_ppb"})),
    "Cu in holes changed by a factor of 0.0001 in 8%": (
        "assays.csv",
        lambda assays: assays.assign(Cu_ppm=assays.Cu_ppm / np.where(assays.hole == "DD03", 1e4, 1)),
    ),
    "Zn in holes is known in 100% fewer": ("assays.csv", lambda assays: assays.drop(columns="Zn_ppm")),
}


@pytest.mark.parametrize("sign", BREAKAGES)
def test_broken_drilling_holds_the_release_even_if_a_grid_comes_with_it(tmp_path, sign):
    survey = drilled(tmp_path)
    survey.run()
    edit(survey, *BREAKAGES[sign])
    survey.sources["holes"]["assays"]["credit"] = "State Survey"
    survey.settings["grid"] = survey.grid
    assert sign in survey.refusal(1, signal={"kind": "raster", "path": survey.raster("signal.tif", field(1))})


def test_shuffled_core_fails_the_gates_of_its_sources_and_of_both_jobs(live):
    rng = np.random.default_rng(0)
    for name, columns in (("assays", ["Cu_ppm"]), ("lithology", ["rock"]), ("scans", ["Chlorite", "Kaolinite"])):
        table = pd.read_csv(live.folder / f"{name}.csv")
        table[columns] = rng.permutation(table[columns])
        table.to_csv(live.folder / f"{name}.csv", index=False)
    reasons = " ".join(live.outcome().held)
    for sign in ("Cu in holes.assays", "rock in holes.lithology", "mineral in scans", "for Cu fell", "for rocks fell"):
        assert sign in reasons


def test_rich_new_holes_are_not_drift(tmp_path):
    survey = drilled(tmp_path)
    edit(survey, "assays.csv", lambda assays: assays[assays.hole < "DD04"])
    survey.run()
    edit(drilled(tmp_path), "assays.csv", lambda rows: rows.assign(Zn_ppm=np.where(rows.hole < "DD04", 50, 50_000)))
    assert survey.outcome()[1:3] == (True, [])
