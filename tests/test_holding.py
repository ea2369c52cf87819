"""Gates across releases, the change report, and the commands that look after releases."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
import updates
from support import NORTH, PLACED, WEST, WIDTH, Survey, centres, contents, field, writable

import gossan
from gossan.models.metrics import Skill
from gossan.validations.drift import skill_gate


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    survey, rng = Survey(tmp_path_factory.mktemp("template")).planted(), np.random.default_rng(0)
    x, y = centres(rng.uniform(0, 70, 400), rng.uniform(0, 90, 400))
    survey.sources["soils"] = {
        "kind": "geochem",
        "path": survey.table("soils.csv", x=x, y=y, Cu_ppm=rng.lognormal(3, 0.5, 400)),
        **PLACED,
    }
    survey.run()
    return survey


@pytest.fixture
def live(template, tmp_path):
    """A project with one release."""
    survey = Survey(shutil.copytree(template.folder, tmp_path / "live"))
    survey.settings = json.loads(json.dumps(template.settings))
    return survey


def latest(survey):
    return gossan.open_release(survey.output)


def edit_table(survey, name, edit):
    edit(pd.read_csv(survey.folder / name)).to_csv(survey.folder / name, index=False)


def nudged(survey, seed=5):
    survey.raster("signal.tif", field(1) + 0.1 * field(seed))
    return survey.outcome()


BREAKAGES = {
    "factor of 3.28": lambda s: s.raster("decoy.tif", field(2) * 3.28),
    "decoy changed by a factor": lambda s: s.raster("decoy.tif", field(2) + 55_000),
    "factor of 0.01": lambda s: edit_table(s, "soils.csv", lambda t: t.assign(Cu_ppm=t.Cu_ppm / 100)),
    "soils_Cu changed by": lambda s: edit_table(
        s, "soils.csv", lambda t: t.assign(Cu_ppm=t.Cu_ppm * np.where(t.x < 401_200, 1e3, 1))
    ),
    "soils shrank from 400 rows to 250": lambda s: edit_table(s, "soils.csv", lambda t: t[:250]),
    "gold.deposits shrank": lambda s: edit_table(s, "deposits.csv", lambda t: t[:20]),
    "decoy lost 33% of its coverage": lambda s: s.raster(
        "decoy.tif", np.where(np.arange(WIDTH) < 60, field(2), np.nan)
    ),
    "soils_Cu lost 100%": lambda s: edit_table(s, "soils.csv", lambda t: t.rename(columns={"Cu_ppm": "Zn_ppm"})),
    "percentiles, with no new": lambda s: s.raster("signal.tif", field(1)[::-1]),
}


@pytest.mark.parametrize("sign", BREAKAGES)
def test_a_broken_input_holds_the_release(live, sign):
    BREAKAGES[sign](live)
    assert sign in live.refusal(status=1)
    assert sign in live.cli("releases").stdout.splitlines()[1]


def more_soils(survey):
    edit_table(survey, "soils.csv", lambda t: pd.concat([t, t[:25].assign(x=t.x + 150)]))


def one_more_deposit(survey):
    edit_table(survey, "deposits.csv", lambda t: pd.concat([t, t[:1].assign(x=t.x + 100)]))


@pytest.mark.parametrize("growth", [more_soils, one_more_deposit])
def test_growth_elsewhere_does_not_excuse_a_flipped_lesser_layer(live, growth):
    growth(live)
    live.raster("decoy.tif", field(2)[::-1])
    assert "Layer decoy has other values" in live.refusal(status=1)


def test_a_regional_run_passes_the_same_gates(survey):
    survey.planted().grid["tile"] = 32
    corner = shapely.box(WEST + 100, NORTH - 900, WEST + 900, NORTH - 100)
    survey.settings["regions"] = {"path": survey.vector("states.gpkg", [corner], name=["corner"]), "column": "name"}
    first = survey.run()
    survey.raster("signal.tif", field(1)[::-1])
    assert any("Layer signal" in reason for reason in survey.outcome(region="corner").held)
    assert latest(survey) == first


@pytest.mark.parametrize("products", [["score", "report"], ["score"]])
def test_a_model_that_has_lost_its_skill_is_held_though_its_table_only_grew(survey, products):
    survey.planted().jobs["gold"]["products"] = products
    survey.run()
    x, y = centres(*np.random.default_rng(1).uniform(0, [70, 90], (120, 2)).T)
    edit_table(survey, "deposits.csv", lambda t: pd.concat([t, pd.DataFrame({"x": x, "y": y})]))
    outcome = survey.outcome()
    assert [gate.edge for gate in outcome.release.record.gates if not gate.passed] == ["skill"]
    assert "outranks fell from" in outcome.held[0]


@pytest.mark.parametrize(
    ("was", "now", "held"),
    [
        ((0.9, 0.03, 0.7), (0.7, 0.05, 0.6), True),  # clearly worse, though above its control
        ((0.8, 0.04, 0.74), (0.74, 0.05, 0.74), True),  # fallen to its control
        ((0.8, 0.15, 0.6), (0.68, 0.15, 0.6), False),  # within what few deposits allow
        ((0.7, 0.03, 0.75), (0.68, 0.03, 0.75), False),  # it never beat its control
        ((0.8, 0.03, 0.7), (0.8, 0.03, 0.85), False),  # new deposits cluster, and the control gains
    ],
)
def test_the_gate_on_skill(was, now, held):
    figures = [Skill(name="it", value=a, margin=b, control=c, chance=0.5) for a, b, c in (was, now)]
    assert skill_gate("gold", [figures]).passed != held


def test_shuffled_deposit_types_are_held_and_new_deposits_are_not(survey):
    ores = {"Porphyry": "chalcopyrite bornite molybdenite", "Greisen": "cassiterite wolframite topaz"}
    ores["MVT"] = "galena sphalerite fluorite"
    gangue = ["quartz", "calcite", "pyrite", "chlorite", "muscovite", "hematite", "magnetite", "epidote", "albite"]
    rng = np.random.default_rng(0)
    types = np.tile(list(ores), 25)
    minerals = ["; ".join([*ores[each].split(), *rng.choice(gangue, 4, replace=False)]) for each in types]
    sites = {"path": survey.table("sites.csv", id=range(5), minerals=minerals[:5])}
    del survey.settings["grid"]

    def held(types):
        training = {"path": survey.table("known.csv", type=types, minerals=minerals[: len(types)]), "type": "type"}
        survey.settings["deposit_types"] = {"sites": {"training": training, "sites": sites}}
        return " ".join(survey.outcome().held)

    assert not held(types[:60])
    assert not held(types)
    reasons = held(rng.permutation(types))
    assert "type in sites.training has another class" in reasons
    assert "accuracy for types fell" in reasons


def test_promoting_a_held_release_begins_a_new_baseline(live):
    def shrunk(rows):
        edit_table(live, "soils.csv", lambda t: t[:rows])
        return live.outcome()

    assert not shrunk(375).held
    held = shrunk(350)
    assert held.held == ["Table soils shrank from 400 rows to 350.", "Cu in soils shrank from 400 results to 350."]
    live.cli("promote", held.release.id)
    assert not shrunk(330).held


def test_a_confidential_source_has_its_baseline_and_its_reasons_kept_private(live):
    live.settings["sources"]["soils"]["confidential"] = True
    assert not (live.run().path / "baselines").exists()
    edit_table(live, "soils.csv", lambda t: t.assign(Cu_ppm=t.Cu_ppm.to_numpy()[::-1]))
    (reason,) = live.outcome().held
    assert reason.startswith("soils failed its drift gate")


@pytest.mark.parametrize("kind", updates.DAMAGE)
def test_damage_is_stopped_and_growth_is_published(tmp_path, kind):
    """A few changes of each kind of input. `benchmarks/gates.py` tries them all, on many seeds and on real data."""
    rng = np.random.default_rng(list(updates.DAMAGE).index(kind))
    trials = updates.Trials(tmp_path, updates.synthetic(kind, rng))
    for changes, count, stopped in ((updates.DAMAGE[kind], 3, True), (updates.GROWTH[kind], 2, False)):
        for name in rng.permutation(list(changes))[:count]:
            assert bool(reasons := trials.is_stopped(changes[name], rng)) == stopped, (name, reasons)


def test_a_held_release_waits_until_it_is_promoted(live):
    first = latest(live)
    BREAKAGES["factor of 3.28"](live)
    held = live.outcome().release
    assert live.outcome()[:3] == (held, False, held.manifest["held"])
    assert latest(live) == first
    assert "3.28" in (live.output / "index.html").read_text()
    assert live.cli("promote", held.id).exit_code == 0
    assert live.outcome()[:3] == (held, False, [])
    assert latest(live) == held


def test_mending_the_input_needs_no_promotion(live):
    first = latest(live)
    BREAKAGES["factor of 3.28"](live)
    assert live.outcome().drifted
    live.raster("decoy.tif", field(2))
    assert live.outcome()[:3] == (first, False, [])
    assert not nudged(live).held


def test_ordinary_changes_are_not_held(live):
    edit_table(live, "soils.csv", lambda t: pd.concat([t, t[:30].assign(x=t.x + 150, Cu_ppm=900)]))
    assert not nudged(live).held
    live.settings["sources"]["soils"]["radius"] = 300
    assert not live.outcome().held


def test_a_project_can_ask_for_every_release_to_wait(live):
    first = latest(live)
    live.settings["releases"] = {"hold": "always"}
    waiting = nudged(live)
    assert (latest(live), bool(waiting.held), waiting.drifted) == (first, True, False)
    result = live.cli("run", "--untracked")
    assert result.exit_code == 0
    assert f"gossan promote {live.file} {waiting.release.id}" in result.stdout


def test_after_a_rollback_releases_are_held_until_one_is_promoted(live):
    first, second = latest(live), nudged(live).release
    assert "will be held" in live.cli("promote", first.id).stdout
    assert live.outcome().release == second
    third = nudged(live, 6)
    assert "rolled back" in third.held[0]
    assert [line.split()[1] for line in live.cli("releases").stdout.splitlines()] == ["latest", "withdrawn", "held"]
    live.cli("promote", third.release.id)
    assert nudged(live, 7).release == latest(live)


def test_the_change_report_says_what_moved_where_and_why(live):
    signal = field(1)
    signal[50:58, 10:18] = 3
    live.raster("signal.tif", signal)
    live.raster("decoy.tif", field(2) + 0.01 * field(3))
    changes = json.loads((live.run().path / "changes.json").read_text())
    assert changes["inputs"] == {"added": [], "changed": ["decoy.tif", "signal.tif"], "removed": [], "settings": []}
    moved = changes["jobs"]["gold"]
    assert moved["drivers"]["signal"] > 0.9
    assert moved["largest"]["change"] > 1
    assert np.hypot(*np.subtract(centres(54, 14), (moved["largest"]["x"], moved["largest"]["y"]))) < 600

    before = latest(live).maps("gold")["percentile"].load()
    edit_table(live, "deposits.csv", lambda t: pd.concat([t, pd.DataFrame([centres(54, 14)], columns=["x", "y"])]))
    (found,) = json.loads((live.run().path / "changes.json").read_text())["jobs"]["gold"]["new_deposits"]
    assert found["percentile"] == pytest.approx(float(before[54, 14]), abs=0.06)


@pytest.mark.parametrize(
    "name",
    [
        "cube.zarr/signal/0.0",
        "prospectivity/gold/model/scorer/inner/trees.npz",
        "prospectivity/gold/score.tif",
        "tiles.jsonl",
    ],
)
def test_verify_finds_damage_and_retraining_mends_it(live, name):
    release = latest(live)
    assert live.cli("verify").exit_code == 0
    file = release.path / name
    writable(file).write_bytes(file.read_bytes()[:-9] + bytes(8) + b"!")
    result = live.cli("verify")
    assert (result.exit_code, name in result.stderr) == (1, True)
    assert live.cli("promote", release.id).exit_code == 1
    assert live.run(retrain=True) != release
    assert live.cli("verify").exit_code == 0


def test_prune_spares_the_latest_the_pinned_and_the_recent(live):
    ids = [latest(live).id, *(nudged(live, seed).release.id for seed in range(5, 9))]
    live.settings["releases"] = {"keep": 1}
    assert "Nothing is old enough" in live.cli("prune").stdout
    live.settings["releases"]["grace_days"] = 0
    live.cli("pin", ids[0])
    live.cli("promote", ids[2])
    before = contents(live.output / "releases")
    assert live.cli("prune", "--dry-run").stdout.split()[2::3] == [ids[1], ids[3]]
    assert contents(live.output / "releases") == before
    live.cli("prune")
    assert live.cli("verify", "--all").stdout.split()[::3] == [ids[0], ids[2], ids[4]]
    assert ids[1] not in (live.output / "index.html").read_text()


def test_only_an_edit_that_could_explain_it_excuses_drift(live):
    """Neither a credit does, nor an edit to a job of the same name."""
    live.settings["prospectivity"]["decoy"] = live.settings["prospectivity"].pop("gold")
    live.settings["sources"]["decoy"]["credit"] = "State Survey"
    BREAKAGES["factor of 3.28"](live)
    assert "factor of 3.28" in live.refusal(status=1)


def test_an_area_whose_file_shrinks_holds_the_release(survey):
    survey.grid["area"] = survey.raster("area.tif", field(3))
    survey.cube(signal={"kind": "raster", "path": survey.raster("signal.tif", field(1))})
    survey.raster("area.tif", np.where(np.arange(WIDTH) < 60, field(3), np.nan))
    assert "The area lost 33% of its cells" in survey.refusal(status=1)


def test_a_pinned_release_that_shows_what_is_now_confidential_stays_until_it_is_unpinned(survey):
    survey.cube(**{name: {"kind": "raster", "path": survey.raster(f"{name}.tif", field(1))} for name in "ab"})
    shown = latest(survey)
    survey.cli("pin", shown.id)
    survey.sources["a"]["confidential"] = True
    assert f"{shown.id} shows what is now confidential" in survey.cli("run", "--untracked").stderr
    survey.cli("pin", shown.id, "--undo")
    assert survey.cli("prune").stdout == f"Removed {shown.id}\n"
    assert "confidential" not in survey.cli("run", "--untracked").stderr


def test_a_chunk_that_was_edited_in_place_is_not_handed_on(live):
    chunk = latest(live).path / "cube.zarr/decoy/0.0"
    content = chunk.read_bytes()
    writable(chunk).write_bytes(content[:-9] + bytes(9))
    release, _, (reason,) = nudged(live)[:3]
    assert (release.path / "cube.zarr/decoy/0.0").read_bytes() == content
    assert "too damaged to be compared with" in reason
    assert live.cli("promote", release.id).exit_code == 0
