"""Project files as people type, save and damage them: the right values, or a message."""

from contextlib import suppress

import pytest
from damage import DAMAGE, damaged
from hypothesis import given

from gossan.config.loading import load_project
from gossan.errors import InputError

PROJECT = """\
name: 2024.10
grid: {crs: EPSG:28354, cell: 1e2, area: [0.50, 0, 1_000, 900]}
sources:
  007: &grid {kind: raster, path: grids\\tmi.tif, quantity: “magnetic”, date: 1994-03-02, mosaic: yes}
  2024-01-01: {<<: *grid, mosaic: no}
  côte:
    kind: lines
    path: a.gpkg
    layer: 2020_21
prospectivity:
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("change", [("\n", "\r\n"), ("  ", "\xa0\xa0"), (": ", ":\xa0")])
def test_a_project_file_means_what_was_typed(write, encoding, change):
    project = load_project(write(encoding, yaml=PROJECT.replace(*change)))
    first, second, lines = (project.sources[name] for name in ("007", "2024-01-01", "côte"))
    assert (project.name, project.grid.cell, project.grid.area) == ("2024.10", 100, (0.5, 0, 1000, 900))
    assert (first.quantity, str(first.date), first.mosaic, second.mosaic) == ("magnetic", "1994-03-02", True, False)
    assert (second.path, lines.layer) == ("grids\\tmi.tif", "2020_21")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a.gpkg", '"data\\new.gpkg"', "line 8: .* double quotes"),
        ("a.gpkg", "*.gpkg", "line 8: .* single quotes"),
        ("layer", "path", "line 9: .* Remove one"),
        ("1994-03-02", "2/3/1994", "'sources.007.date' .* like 1994-12-31"),
        ("layer: 2020_21", "gate: {range: {Cu: [0, lots]}}", "'sources.côte.gate.range.Cu.1' cannot be 'lots'"),
        ("    ", "  ", "'sources.côte' .* indented beneath it"),
    ],
)
def test_a_mistake_in_a_project_file_is_named(write, old, new, message):
    with pytest.raises(InputError, match=message):
        load_project(write(yaml=PROJECT.replace(old, new)))


@given(DAMAGE)
def test_a_damaged_project_file_is_read_or_refused(write, damage):
    with suppress(InputError):
        assert load_project(write(yaml=damaged(PROJECT, damage))).recipe()
