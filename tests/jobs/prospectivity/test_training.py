"""Training, validation and scoring, on surveys whose truth is known."""

import numpy as np
import pytest
from support import HEIGHT, WIDTH, centres, field

RNG = np.random.default_rng


def test_the_planted_signal_is_found_in_held_out_ground(survey):
    result = survey.planted().cli("run", "--untracked")
    release = survey.run()
    validation = release.metrics("gold")["validation"]
    assert validation["model"]["search"] < 0.12 < 0.3 < validation["control"]["search"]
    assert validation["block"] == 1300
    assert np.corrcoef(release.maps("gold")["score"].to_numpy().ravel(), field(1).ravel())[0, 1] > 0.6
    assert f"{validation['model']['top10']:.0%} of 40 deposits" in result.stdout
    assert result.stdout.strip().endswith("report.html")


def test_clusters_on_noise_show_no_skill_once_held_out(survey):
    survey.planted()
    rows, columns = (
        RNG(seed).integers(3, side - 3, 30).repeat(5) + RNG(0).integers(-1, 2, 150)
        for seed, side in ((1, HEIGHT), (2, WIDTH))
    )
    survey.jobs["gold"]["deposits"] = survey.sites("deposits.csv", rows, columns)
    release = survey.run()
    assert release.maps("gold")["percentile"].to_numpy()[rows, columns].mean() > 65  # how flattering the map itself is
    assert release.metrics("gold")["validation"]["model"]["search"] > 0.38


def test_a_cell_is_scored_with_the_layers_that_it_has(survey):
    flown = np.arange(WIDTH) < 25
    survey.planted().raster("decoy.tif", np.where(flown, field(2), np.nan))
    maps = survey.run().maps("gold").load()
    assert np.corrcoef(maps["score"][:, ~flown].to_numpy().ravel(), field(1)[:, ~flown].ravel())[0, 1] > 0.6
    np.testing.assert_array_equal(maps["coverage"][0], np.where(flown, 1, 0.5))


def test_sites_are_counted_once_and_those_left_out_are_reported(survey):
    survey.planted()
    for name, seed in (("signal.tif", 1), ("decoy.tif", 2)):
        survey.raster(name, np.where(np.arange(WIDTH) < 80, field(seed), np.nan))
    survey.jobs["gold"]["deposits"] = survey.sites(
        "d.csv", [5, 5.2, 20, 40, 60, 30, 500], [5, 5.1, 20, 40, 60, 81, 500]
    )
    release = survey.run()
    training = release.metrics("gold")["training"]
    assert (training["deposits"], training["sites_without_evidence"]) == (4, 1)
    assert release.manifest["prospectivity"]["gold"]["rows"]["deposits"]["outside"] == 1
    assert release.maps("gold")["score"][:, 80:].isnull().all()


@pytest.mark.parametrize(("background", "unlabelled"), [("unlabelled", 4000), ("barren", 0)])
def test_barren_sites_join_or_replace_the_background(survey, background, unlabelled):
    survey.planted(deposits=60)
    lookalike = (field(1) > 1.3) & (field(2) < 0)
    survey.jobs["gold"]["deposits"] = survey.sites(
        "d.csv", *RNG(0).permutation(np.argwhere((field(1) > 1.3) & ~lookalike))[:60].T
    )
    without = survey.run().maps("gold")["score"].to_numpy()
    barren = survey.sites("barren.csv", *RNG(0).permutation(np.argwhere(lookalike))[:50].T)
    survey.jobs["gold"] |= {"barren": barren, "background": background}
    release = survey.run()
    metrics = release.metrics("gold")
    assert (metrics["training"]["barren"], metrics["training"]["background"]) == (50, unlabelled)
    assert release.maps("gold")["score"].to_numpy()[lookalike].mean() < without[lookalike].mean() - 0.2
    assert metrics["validation"]["model"]["auc_against_barren"] > 0.75


def test_deposits_in_one_block_are_mapped_but_not_called_validated(survey):
    survey.planted().jobs["gold"] |= {"deposits": survey.sites("d.csv", [5, 6, 7, 8], [5, 7, 6, 8]), "block": 3000}
    assert "not validated: too few sites" in survey.cli("run", "--untracked").stdout


def test_too_few_deposits_fail_the_gate(survey):
    survey.planted().jobs["gold"]["deposits"] = survey.sites("d.csv", [5, 6], [5, 7])
    assert "d.csv: only 2 deposit cells" in survey.refusal(status=1)


def test_constant_evidence_fails_the_gate(survey):
    survey.planted()
    for name in ("signal.tif", "decoy.tif"):
        survey.raster(name, np.ones((HEIGHT, WIDTH), "f4"))
    assert "No layer varies" in survey.refusal(status=1)


def test_swapped_coordinates_are_diagnosed(survey):
    x, y = centres([5, 6, 7], [5, 7, 9])
    survey.planted().table("deposits.csv", x=y, y=x)
    assert "Swapping 'x' and 'y' would put rows in the area" in survey.refusal(status=1)
