"""A run that dies leaves the last release whole, and the next run finishes its work."""

import shutil

import pytest
import xarray as xr
from crashes import killed_run
from support import Survey, contents, field

import gossan
from gossan.store.ledger import LEDGER

MOMENTS = {
    "area": ("os.link", "area.zarr", 2),
    "ingest": ("open", "reading.json", 1),
    "cube": ("open", "cube.zarr/signal/", 4),
    "train": ("open", "trees.npz", 1),
    "score": ("open", "maps.zarr/score/", 5),
    "report": ("open", "report.html", 1),
    "manifest": ("open", "manifest.json", 1),
    "rename": ("os.rename", "/releases/", 1),
    "pointer": ("os.rename", "latest.json", 1),
    "index": ("os.rename", "index.html", 1),
}


def updated(folder):
    """A project with one release, and changes since then that every stage must act on."""
    survey = Survey(folder).planted()
    survey.grid["tile"] = 32
    first = survey.run()
    survey.planted(deposits=50)
    survey.raster("signal.tif", field(1) + 0.1 * field(3))
    survey.save()
    return survey, first


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return updated(tmp_path_factory.mktemp("undisturbed"))[0].run()


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_killed_run_loses_nothing(tmp_path, undisturbed, moment):
    survey, first = updated(tmp_path)
    before = contents(first.path)
    assert killed_run(survey.file, *MOMENTS[moment])
    assert contents(first.path) == before
    assert (gossan.open_release(survey.output) == first) == (moment != "index")

    finished = survey.run()
    xr.testing.assert_identical(finished.maps("gold"), undisturbed.maps("gold"))
    xr.testing.assert_identical(finished.cube, undisturbed.cube)
    assert sorted(path.name for path in (survey.output / "releases").iterdir()) == [first.id, finished.id]
    assert finished.id in (survey.output / "index.html").read_text()
    assert not list((survey.output / ".work/attempts").iterdir())


def test_the_next_run_reuses_what_a_killed_one_finished(tmp_path):
    survey, _ = updated(tmp_path)
    assert killed_run(survey.file, *MOMENTS["manifest"])
    assert {step["computed"] for step in survey.run().manifest["tiles"].values()} == {0}


def test_damaged_working_files_are_made_again(tmp_path, undisturbed):
    survey, _ = updated(tmp_path)
    assert killed_run(survey.file, *MOMENTS["manifest"])
    work = survey.output / ".work"
    for file in [
        *work.glob("attempts/*/cube.zarr/signal/1.*"),
        *work.glob("cache/*/**/*.np?"),
        work / "checksums.json",
    ]:
        file.write_bytes(bytes(file.stat().st_size))
    for ledger in work.glob(f"attempts/*/{LEDGER}"):
        ledger.write_bytes(ledger.read_bytes()[:-30])
    finished = survey.run()
    xr.testing.assert_identical(finished.cube, undisturbed.cube)
    xr.testing.assert_identical(finished.maps("gold"), undisturbed.maps("gold"))


def test_a_release_needs_no_working_files(tmp_path):
    survey = Survey(tmp_path).planted()
    first = survey.run()
    shutil.rmtree(survey.output / ".work")
    assert survey.run() == first
    survey.settings["description"] = "changed"
    assert {step["computed"] for step in survey.run().manifest["tiles"].values()} == {0}
