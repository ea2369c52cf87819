"""The suites that a release stores, and users' own expectations."""

import json

import great_expectations as gx
import numpy as np
import pytest
from holes import read_texts
from support import PLACED, centres, field

from gossan.errors import InputError

UNIQUE = {"type": "expect_column_values_to_be_unique", "column": "Sample ID"}
MEAN = {"type": "expect_column_mean_to_be_between", "column": "Cu_ppm", "min_value": 10, "max_value": 40}
LABS = {"type": "expect_column_values_to_be_in_set", "column": "lab", "value_set": ["ALS", "SGS"]}
HEADER = {"type": "expect_column_to_exist", "column": "lab"}
ROWS = {"type": "expect_table_row_count_to_be_between", "min_value": 60}


def soils(survey, expectations, **columns):
    """In two files, so that a fact of the whole table is not that of either."""
    rng = np.random.default_rng(0)
    x, y = centres(rng.uniform(0, 70, 60), rng.uniform(0, 90, 60))
    table = {"Sample ID": np.arange(60), "x": x, "y": y, "Cu_ppm": rng.uniform(10, 30, 60), "lab": ["ALS"] * 60}
    for name, rows in (("a.csv", slice(30)), ("b.csv", slice(30, 60))):
        survey.table(name, **{header: cells[rows] for header, cells in (table | columns).items()})
    gate = {"expectations": expectations}
    return {"kind": "geochem", "path": "?.csv", "medium": "soil", "gate": gate, **PLACED}


def test_a_release_stores_suites_that_the_library_loads_with_what_each_observed(survey):
    survey.cube(soils=soils(survey, [UNIQUE, MEAN, LABS, HEADER, ROWS]))
    release = survey.run()
    gates = {each["suite"]["name"]: each for each in json.loads((release.path / "gates.json").read_text())}
    assert {"source.soils", "cube.soils"} <= set(gates)
    for gate in gates.values():
        assert len(gx.ExpectationSuite(**gate["suite"]).expectations) == len(gate["results"]) > 0
        assert all(result["observed"] is not None or "exist" in result["expectation"] for result in gate["results"])
    results = {each["expectation"]: each for each in gates["source.soils"]["results"]}
    mean = results["expect_column_mean_to_be_between on Cu_ppm"]
    assert (mean["observed"], mean["limit"]) == (pytest.approx(20, abs=2), {"min_value": 10, "max_value": 40})
    assert results["few rows are quarantined"]["limit"] == {"max_value": 0.1}


@pytest.mark.parametrize(
    ("expectation", "columns", "status", "message"),
    [
        (UNIQUE, {"Sample ID": np.arange(60) % 59}, 1, "2 values break it, such as '0'"),
        (MEAN, {"Cu_ppm": np.full(60, 50)}, 1, "it observed 50.0"),
        (LABS, {"lab": ["ALS"] * 59 + ["Acme"]}, 1, "such as 'Acme'"),
        (ROWS | {"min_value": 61}, {}, 1, "it observed 60"),
        (HEADER | {"column": "batch"}, {}, 1, "expect_column_to_exist is not met"),
        (UNIQUE | {"column": "Sampel ID"}, {}, 2, "has no column 'Sampel ID'"),
        (UNIQUE | {"type": "expect_wonders"}, {}, 2, "cannot use expect_wonders"),
        (UNIQUE | {"mostely": 0.5}, {}, 2, "mostely"),
    ],
)
def test_a_table_is_held_to_its_own_expectations(survey, expectation, columns, status, message):
    assert message in survey.refusal(status, soils=soils(survey, [expectation], **columns))


def test_a_raster_is_held_to_expectations_of_its_layers(survey):
    mean = MEAN | {"column": "tmi"}
    tmi = {"kind": "raster", "path": survey.raster("tmi.tif", field(1) * 0 + 45), "gate": {"expectations": [mean]}}
    assert "it observed 45.0" in survey.refusal(1, tmi=tmi)
    survey.raster("tmi.tif", field(1) + 20)
    assert "tmi" in survey.cube()


def test_expectations_of_drillholes_go_to_the_tables_that_have_their_columns(tmp_path):
    def read(**expectation):
        tables = {"collars": "hole,x,y,z; A,0,0,9", "assays": "hole,from,to,Cu_ppm; A,0,1,50; A,1,2,70"}
        return read_texts(tmp_path, **tables, gate={"expectations": [MEAN | expectation]})

    assert read(max_value=60).gate.passed
    assert "it observed 60.0" in read().gate.complaint
    with pytest.raises(InputError, match="no table with Zn_ppm"):
        read(column="Zn_ppm")


def test_what_was_observed_of_a_confidential_source_is_private(survey):
    survey.cube(soils=soils(survey, [MEAN]) | {"confidential": True})
    release = survey.run()
    assert 'max_value": 40' not in (release.path / "gates.json").read_text() + json.dumps(release.manifest["gates"])
    private = json.loads((survey.folder / "out.private/withheld" / release.id / "gates.json").read_text())
    assert any(result["limit"] == {"min_value": 10, "max_value": 40} for gate in private for result in gate["results"])
