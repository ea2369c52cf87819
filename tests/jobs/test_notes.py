from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
import shapely
from scipy import sparse

from gossan.jobs.notes import read_note, write_note


class Part(NamedTuple):
    bounds: tuple[float, ...]
    values: np.ndarray


@dataclass(frozen=True)
class Whole:
    count: int
    parts: list[Part]
    masks: dict[str, np.ndarray]
    table: pl.DataFrame
    matrix: sparse.csr_array
    shapes: np.ndarray


@pytest.mark.parametrize("rows", [0, 3])
def test_a_record_comes_back_whole_and_cannot_be_changed_by_its_reader(tmp_path, rows):
    values = np.arange(rows, dtype="f4")
    whole = Whole(
        count=np.int64(rows),
        parts=[Part((0.1, 2.5), values)],
        masks={"north": values > 0},
        table=pl.DataFrame({"name": ["é"] * rows}),
        matrix=sparse.csr_array(np.eye(3, dtype="f4")[:rows]),
        shapes=shapely.box(values, 0, values + 1, 1),
    )
    write_note(tmp_path, whole)
    read_note(tmp_path, Whole).parts[0].values[:] = -1
    back = read_note(tmp_path, Whole)
    assert (back.count, back.parts[0].bounds) == (rows, (0.1, 2.5))
    np.testing.assert_array_equal(back.parts[0].values, values, strict=True)
    np.testing.assert_array_equal(back.masks["north"], values > 0, strict=True)
    np.testing.assert_array_equal(back.matrix.toarray(), whole.matrix.toarray(), strict=True)
    assert back.table.equals(whole.table)
    assert list(back.shapes) == list(whole.shapes)
