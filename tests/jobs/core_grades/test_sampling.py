from pathlib import Path

import pytest

from gossan.config.jobs import CoreGrades
from gossan.errors import InputError
from gossan.jobs.core_grades.sampling import parse_classes
from gossan.models.grades.model import Classes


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
