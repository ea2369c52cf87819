"""A run that dies leaves the last release whole, and the next run finishes its work."""

import shutil
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import xarray as xr
from crashes import killed_run, started_run
from support import Survey, contents, field, writable

import gossan
from gossan.sources import cube
from gossan.store.ledger import PART
from gossan.store.release import damage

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
        *work.glob("checksums/*.json"),
    ]:
        writable(file).write_bytes(bytes(file.stat().st_size))
    for ledger in work.glob(f"runs/*/*{PART}"):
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


def assert_finishes(survey, undisturbed):
    finished = survey.run()
    assert not damage(finished.path)
    assert gossan.open_release(survey.output) == finished
    xr.testing.assert_identical(finished.maps("gold"), undisturbed.maps("gold"))
    xr.testing.assert_identical(finished.cube, undisturbed.cube)
    for name in ("score.tif", "report.html"):
        files = [(each.folder("gold") / name).read_bytes() for each in (finished, undisturbed)]
        assert len({file.split(b"</header>", 1)[-1] for file in files}) == 1  # a page's heading names its release


@pytest.mark.slow
def test_twenty_kills_at_random_moments(tmp_path, undisturbed):
    """Each run is killed at a random one of its writes, on top of what the runs before it left."""
    survey, _ = updated(tmp_path)
    shutil.copytree(survey.output, pristine := tmp_path / "pristine")
    rng, kills = np.random.default_rng(0), 0
    while kills < 20:
        killed = killed_run(survey.file, "open os.link os.rename os.mkdir os.remove", "", int(rng.integers(1, 260)))
        kills += killed
        assert not damage(gossan.open_release(survey.output).path)
        if not killed or kills % 2 == 0:
            assert_finishes(survey, undisturbed)
            shutil.rmtree(survey.output)
            shutil.copytree(pristine, survey.output)


def test_two_runs_at_once_publish_one_release_while_a_reader_sees_only_whole_ones(tmp_path, undisturbed):
    survey, first = updated(tmp_path)
    runs, seen = [started_run(survey.file) for _ in range(2)], set()
    while any(run.is_alive() for run in runs):
        seen.add(release := gossan.open_release(survey.output))
        assert not damage(release.path)
    assert [run.exitcode for run in runs] == [0, 0]
    assert first in seen
    assert len(list((survey.output / "releases").iterdir())) == 2
    assert_finishes(survey, undisturbed)


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", tmp_path], capture_output=True, check=False
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk(small_disk, undisturbed):
    survey, first = updated(small_disk)
    refusals = 0
    for free in [*range(0, 900_000, 90_000), 3_000_000, 9_000_000]:
        (filler := small_disk / "filler").unlink(missing_ok=True)
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - free - 4096))
        if not (result := survey.cli("run", "--untracked")).exit_code:
            break
        refusals += 1
        assert (result.exit_code, "space" in result.stderr) == (2, True), result.stderr
        assert not damage(gossan.open_release(survey.output).path)
    assert refusals > 3
    filler.unlink()
    assert_finishes(survey, undisturbed)
    assert not damage(first.path)


def test_a_source_that_vanishes_during_a_run(tmp_path, undisturbed, monkeypatch):
    def vanish():
        with suppress(FileNotFoundError):
            file.rename(tmp_path / "away")

    survey, _ = updated(tmp_path)
    file, building = survey.folder / "signal.tif", cube.grid_layers
    monkeypatch.setattr(cube, "grid_layers", lambda *given: (vanish(), building(*given)))
    assert "signal.tif: changed while it was being read" in survey.refusal()
    monkeypatch.undo()
    (tmp_path / "away").rename(file)
    assert_finishes(survey, undisturbed)
