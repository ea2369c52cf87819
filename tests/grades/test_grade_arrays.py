"""Down-hole context, classes, calibration, prospects, novelty and intercepts."""

from pathlib import Path

import numpy as np
import pytest

from gossan.config.core_grades import CoreGrades
from gossan.errors import InputError
from gossan.features.intervals import along
from gossan.jobs.core_grades.features import CoreNovelty, zones
from gossan.jobs.core_grades.intercepts import GradeLog, further_potential, intercepts
from gossan.jobs.core_grades.sampling import parse_classes
from gossan.models.grades.model import Classes


def test_zones_go_by_depth_and_stay_in_their_hole():
    depths = np.r_[np.arange(13), 30, 0]
    abundance = np.column_stack([depths, np.where(depths == 9, np.nan, 1)]).astype("f4")
    found = zones(abundance, along([0] * 14 + [1], depths), np.array([10, 13, 14]))
    assert found[0].T.tolist() == [[3.5, 8.5, 10, 11.5, 11.5], [1] * 5]
    assert found[1:, :, 0].tolist() == [[30] * 5, [0] * 5]


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["0.07 %"], Classes((700,))),
        (["1 g/t", "170ppb"], Classes((0.17, 1))),
        ([".5 wt%"], Classes((5000,))),
        (["P75", "97.5th percentile"], Classes((75, 97.5), percentiles=True)),
    ],
)
def test_cutoffs_as_people_write_them(written, classes):
    assert parse_classes(Path("gossan.yaml"), "Cu", written) == classes


@pytest.mark.parametrize(
    "written",
    [["3000"], ["1,150 ppm"], ["3 mg/L"], ["0 ppm"], ["101 %"], ["p100"], ["p90", "1 %"], ["1 %", "10000 ppm"], []],
)
def test_unclear_cutoffs_are_refused(written):
    with pytest.raises(InputError, match="Cu"):
        parse_classes(Path("gossan.yaml"), "Cu", written)


def test_elements_may_be_listed_with_or_without_cutoffs():
    job = CoreGrades(drillholes="a", core_scans="b", elements=["Zn", {"Cu": "0.3 %"}])
    assert job.elements == {"Zn": ["p90"], "Cu": ["0.3 %"]}


def test_novelty_spares_rare_ore_and_flags_the_unseen():
    rocks = np.array([[0.5, 0.5, 0, 0, 1], [0, 0, 1, 0, 1], [0, 0, 0, 1, 1]], "f4")
    familiar = CoreNovelty.fit(np.repeat(rocks, [500, 500, 2], axis=0))
    assert not familiar.novel(rocks, np.zeros(3)).any()
    mixed, richer, no_tir = [0.25, 0.25, 0.25, 0.25, 1], [0.65, 0.35, 0, 0, 1], [0, 0, 1, 0, np.nan]
    assert familiar.novel(np.array([mixed, richer, no_tir, rocks[0]], "f4"), np.array([0, 0, 0, 0.2])).all()


def drawn(*holes):
    """A letter for each metre: O and B are assayed ore and barren, o and . are called so, and n is novel ore."""
    letters = np.array(list("".join(holes)))
    position = np.concatenate([along(n, np.arange(len(hole))) for n, hole in enumerate(holes)])
    assayed, called = np.select([letters == "O", letters == "B"], [1, 0], -1), np.isin(letters, list("Oon"))
    return GradeLog(position, assayed, called.astype(int), np.where(called, 0.8, 0.1), letters == "n")


def test_holes_with_further_potential():
    holes = "OO..", "Oo..", "..oooooo", "oooo.ooooo", "oooooooooo", "Boooooooooo", "BB..", "...."
    assert further_potential(drawn(*holes), 1).model_dump() == {
        "assayed_ore_only": 1,
        "assayed_and_further_predicted": 1,
        "predicted_and_no_assay": 3,
        "of_those_10_m": 1,
        "percent_of_assayed_ore": 50,
        "predicted_where_assays_are_barren": 1,
    }


def test_intercepts_bridge_waste_but_never_an_assay_or_a_hole():
    found = intercepts(drawn("oo..oo...o", "ooBooo", "nnnnnnn"), 1)
    assert list(zip(found["first"], found["last"], strict=True)) == [(0, 5), (13, 15), (10, 11), (9, 9), (16, 22)]
    assert found["expected_metres"][0] == pytest.approx(3.4)
    assert not len(intercepts(drawn("..BO"), 1)["first"])
