"""What every kind of job writes and reads in the same way."""

import polars as pl
import pytest

from gossan.errors import InputError
from gossan.jobs import outputs
from gossan.models.blocks.model import FittedBlockModel
from gossan.models.deposits.classifier import DepositClassifier
from gossan.models.grades.model import GradeModel


@pytest.mark.parametrize("load", [FittedBlockModel.load, GradeModel.load, DepositClassifier.load])
def test_a_model_of_a_later_format_is_refused_in_words(tmp_path, load):
    (tmp_path / "model.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"format is version 2.*upgrade"):
        outputs.load_model(load, tmp_path)


@pytest.mark.parametrize("count", [0, 5])
def test_a_spreadsheet_reads_accents_and_runs_nothing(tmp_path, monkeypatch, count):
    monkeypatch.setattr(outputs, "ROWS_AT_ONCE", 2)
    outputs.write_csv(tmp_path / "a.csv", pl.DataFrame({"rock": ["=Grès"] * 5, "t": [-1.0] * 5})[:count])
    assert (tmp_path / "a.csv").read_bytes().decode() == "\ufeffrock,t\n" + "'=Grès,-1.0\n" * count
