"""Drillholes in whole projects: as layers of the cube, in the demo, and in a draft."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from holes import drill, read_files, read_texts
from ruamel.yaml import YAML
from support import CRS, HEIGHT, WIDTH

from gossan.cli import main
from gossan.config.drillholes import HoleSummaries
from gossan.datasets.demo import drilling, terrane
from gossan.datasets.demo.terrane import planted
from gossan.sources.hole_summaries import predicted


def test_summaries_are_gridded_and_a_changed_hole_changes_only_its_tiles(survey):
    survey.grid["tile"] = 32
    places = np.argwhere(np.ones((HEIGHT // 5, WIDTH // 5))) * 5 + 2
    grades = 10.0 + places[:, 1]
    drill(survey, places, grades, cover="sand", rocks="gd", exclusion=200)
    first = survey.run()
    at_holes = {name: layer.to_numpy()[*places.T] for name, layer in first.cube.items() if layer.ndim == 2}
    np.testing.assert_allclose(at_holes["found_Cu"], grades, rtol=1e-3)
    np.testing.assert_allclose(at_holes["found_basement"], places[:, 0], rtol=1e-3)
    np.testing.assert_allclose(at_holes["found_gd_share"], 20 / (20 + places[:, 0]), rtol=1e-3)

    grades[0] = 9000
    drill(survey, places, grades, cover="sand", rocks="gd", exclusion=200)
    second = survey.run()
    assert second.manifest["tiles"]["cube"]["computed"] == 2
    assert second.cube["found_Cu"][2, 2] == pytest.approx(9000, rel=1e-3)
    assert second.cube["found_Cu_surrounding"][2, 2] == first.cube["found_Cu_surrounding"][2, 2]


def test_being_drilled_is_not_evidence(survey):
    """Deposits lie at random and are drilled out. Elsewhere there are only scattered holes. Every grade is noise."""
    rng = np.random.default_rng(0)
    survey.grid.update(cell=800, area=[400_000, 6_700_000 - HEIGHT * 1600, 400_000 + WIDTH * 1600, 6_700_000])
    deposits, elsewhere = np.split(rng.uniform(0, [HEIGHT * 16, WIDTH * 16], (250, 2)), [100])
    places = np.r_[deposits.repeat(20, axis=0) + rng.normal(0, 2, (2000, 2)), elsewhere]
    drill(survey, places, rng.lognormal(4, 1, len(places)))
    survey.jobs["gold"] = {"deposits": survey.sites("d.csv", *deposits.T), "model": {"trees": 40}}
    assert 0.43 < survey.run().metrics("gold")["validation"]["model"]["search"] < 0.62


def test_predictions_are_summarised_without_the_novel_metres(tmp_path):
    holes = read_texts(tmp_path, collars="hole,x,y; A,0,0; B,0,0; C,0,0").holes
    metres = pl.LazyFrame({
        "hole": list("AAABBX"), "depth_from": [0, 1, 2, 0, 1, 0], "depth_to": [1, 2, 3, 1, 2, 1],
        "novel": [False, False, False, True, True, False], "Cu_probability": [0.1, 0.5, 0.9, 1, 1, 1],
    })  # fmt: skip
    (summary,) = predicted(holes, metres, HoleSummaries(kind="hole_summaries", drillholes="holes", intercept=2))
    assert summary.part == "Cu_predicted"
    np.testing.assert_allclose(summary.values, [0.7, np.nan, np.nan])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("demo"), np.random.default_rng(1)
    drilling.write_drilling(folder, ground := terrane.invent(rng), rng)
    return folder / "drilling", ground


def test_the_demos_holes_find_what_was_planted(demo, tmp_path):
    folder, ground = demo
    found = read_files(
        tmp_path, folder, crs=CRS, **{name: f"{name}.csv" for name in ("collars", "surveys", "assays", "lithology")}
    )
    holes = found.holes

    def truth(table):
        return planted(ground, holes.locate(table["hole"], (table["depth_from"] + table["depth_to"]) / 2))

    assert not found.quarantine
    assert np.corrcoef(np.log(holes.assays["Cu"]), np.log(truth(holes.assays).copper))[0, 1] > 0.98
    assert (truth(holes.lithology).rock == holes.lithology["rock"].to_numpy()).mean() > 0.97
    assert {file.name.split("_")[0] for file in folder.glob("scans/*.tsg")} - set(holes.assays["hole"])


def test_a_folder_of_drilling_is_drafted(demo, tmp_path):
    file = tmp_path / "gossan.yaml"
    pd.DataFrame({"hole": ["A"], "from": [0], "to": [1], "RQD": [90]}).to_csv(demo[0] / "quality.csv", index=False)
    assert "1 marked EDIT" in CliRunner().invoke(main, ["init", str(demo[0]), "--file", str(file)]).stdout
    sources = YAML().load(file)["sources"]
    assert [
        sources["holes"][name]["path"].rpartition("/")[2] for name in ("collars", "surveys", "assays", "lithology")
    ] == [
        "collars.csv",
        "surveys.csv",
        "assays.csv",
        "lithology.csv",
    ]
    assert "# Left out: quality.csv" in file.read_text()
    draft = file.read_text().replace("crs: EDIT", f"crs: {CRS}").replace("size: 20", "size: [500, 500, 20]")
    file.write_text(draft.replace("# block_models:", "block_models:").replace("# core_grades:", "core_grades:"))
    checked = CliRunner().invoke(main, ["check", str(file)], catch_exceptions=False)
    assert checked.exit_code == 0
    assert all(words in checked.stdout for words in ("scans (core_scans)", "holes_rock", "holes_grades"))
