"""Which local files a path stands for."""

from pathlib import PurePosixPath

import pytest

from gossan.datasets.files import choose, find, with_companions, with_listed_parts
from gossan.errors import InputError


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names(folder, files):
    return [file.relative_to(folder).as_posix() for file in files]


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("lines.dat", ["lines.dat", "lines.dfn", "lines.met"]),
        ("lines.dfn", ["lines.dfn", "lines.dat", "lines.met"]),
        ("*.dfn", ["lines.dfn", "lines.dat", "lines.met"]),
        ("lines.*", ["lines.dat", "lines.dfn", "lines.met"]),
        ("tmi.grd*", ["tmi.grd", "tmi.grd.xml"]),
        ("tmi.tif", ["tmi.tif"]),
        ("OLD.*", ["OLD.GRD", "OLD.GRD.xml"]),
        ("dem*", ["dem.ers", "dem"]),
    ],
)
def test_a_dataset_is_found_once_with_what_changes_its_meaning(tmp_path, path, parts):
    touch(tmp_path, "lines.dat", "lines.dfn", "lines.met", "lines.des", "dem", "dem.ers")
    touch(tmp_path, "tmi.grd", "tmi.grd.xml", "tmi.grd.gi", "tmi.tif", "OLD.GRD", "OLD.GRD.xml")
    (file,) = find(path, tmp_path)
    assert names(tmp_path, with_companions(file)) == parts


@pytest.mark.parametrize("pattern", ["*", "**/*", "*/hdr.adf", "*/*.adf"])
def test_an_arcinfo_grid_is_its_folder_with_its_tables(tmp_path, pattern):
    parts = ["geol/hdr.adf", "geol/vat.adf", "geol/w001001.adf", "geol.aux.xml", "info/arc.dir", "info/arc0001.nit"]
    touch(tmp_path, *parts, "mag/hdr.adf", "mag/w001001.adf")
    assert names(tmp_path, find(pattern, tmp_path)) == ["geol", "mag"]
    assert names(tmp_path, with_companions(tmp_path / "geol")) == parts
    listed = [PurePosixPath(name) for name in [*parts, "mag/hdr.adf"]]
    assert list(map(str, choose(pattern, listed))) == ["geol", "mag"]
    assert list(map(str, with_listed_parts([PurePosixPath("geol")], listed))) == parts


@pytest.mark.parametrize("output", ["out", "."])
def test_a_glob_passes_over_the_output(tmp_path, output):
    touch(tmp_path, "data/a.csv", "data/b.zarr/0", f"{output}/releases/1/a.csv", f"{output}/last-failure/a.csv")
    assert names(tmp_path, find("**/*", tmp_path, [tmp_path / output])) == ["data/a.csv", "data/b.zarr"]


def test_a_glob_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    touch(tmp_path, "grids/a.tif", "grids/b.tif")
    assert names(tmp_path, find("~/grids/*.tif", tmp_path / "grids")) == ["grids/a.tif", "grids/b.tif"]


def test_vrts_that_name_each_other_are_followed_once(tmp_path):
    touch(tmp_path, "c.tif", "c.tfw")
    (tmp_path / "a.vrt").write_text("<V><SourceFilename>b.vrt</SourceFilename></V>")
    (tmp_path / "b.vrt").write_text("<V><SourceFilename>a.vrt</SourceFilename><SourceDataset>c.tif</SourceDataset></V>")
    assert names(tmp_path, with_companions(tmp_path / "a.vrt")) == ["a.vrt", "b.vrt", "c.tfw", "c.tif"]


def test_a_misspelt_name_gets_a_suggestion(tmp_path):
    touch(tmp_path, "soils.csv")
    with pytest.raises(InputError, match=r"Did you mean 'soils\.csv'"):
        find("soil.csv", tmp_path)
