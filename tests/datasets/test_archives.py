"""Datasets inside zips, tars and compressed files."""

import bz2
import gzip
import io
import lzma
import resource
import shutil
import struct
import tarfile
import zipfile
import zlib

import inflate64
import numpy as np
import pytest
import shapely
from paths import contents, copies, inputs_of, resolved, zipped
from support import EAST, NORTH, SOUTH, WEST, field

from gossan.datasets import archives
from gossan.datasets.inputs import rename_copies
from gossan.datasets.rasters import open_bands
from gossan.errors import InputError

A, B = b"x,y\n1,2\n" * 50, b"x,y\n3,4\n" * 50
NOISE = np.random.default_rng(0).bytes(20_000)


def tarred(members, mode="w"):
    """A member whose content is text is a link to that name."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def patched(packed, offset, layout, *values):
    """A zip with fields of its last directory entry overwritten."""
    struct.pack_into(layout, changed := bytearray(packed), packed.rindex(b"PK\1\2") + offset, *values)
    return bytes(changed)


def flipped(packed):
    return packed[:5000] + bytes([packed[5000] ^ 1]) + packed[5001:]


def test_a_cube_from_archives_equals_one_from_their_files(survey):
    survey.vector("area.shp", [shapely.box(WEST, SOUTH, EAST, NORTH)])
    for seed, name in enumerate(["k.tif", "th.tif"]):
        survey.raster(name, field(seed))
    members = {f"grids/{file.name}": file.read_bytes() for file in survey.folder.glob("*.tif")}
    (survey.folder / "rad.tgz").write_bytes(tarred(members, "w:gz"))
    (survey.folder / "area.zip").write_bytes(zipped({f.name: f.read_bytes() for f in survey.folder.glob("area.*")}))
    (survey.folder / "k.tif.gz").write_bytes(gzip.compress(members["grids/k.tif"]))
    survey.grid["area"] = "area.zip"
    cube = survey.cube(rad={"kind": "raster", "path": "rad.tgz/*/*.tif"}, one={"kind": "raster", "path": "k.tif.gz"})
    for layer, seed in {"rad_k": 0, "rad_th": 1, "one": 0}.items():
        np.testing.assert_array_equal(cube[layer], field(seed))
    assert {"area.zip/area.prj", "rad.tgz/grids/k.tif", "k.tif.gz"} <= set(survey.run().manifest["inputs"])


def test_one_dataset_needs_no_choosing(tmp_path):
    parts = ["gis/f.shp", "gis/f.SHX", "gis/f.dbf"]
    clutter = ["gis/f.shp.xml", "__MACOSX/gis/f.shp", "ReadMe.txt", "LICENSE", "report.pdf", "preview.png", "gis/"]
    (tmp_path / "s.zip").write_bytes(zipped(dict.fromkeys(parts + clutter, A)))
    assert set(inputs_of(tmp_path, "s.zip")[0].checksums) == {f"s.zip/{part}" for part in parts}
    assert len(copies(tmp_path)) == 3


@pytest.mark.parametrize(("name", "pack"), [("s.ZIP", zipped), ("s.tar", tarred)])
@pytest.mark.parametrize(
    ("pattern", "members"),
    [
        ("a.csv", ["a.csv"]),
        ("*.csv", ["a.csv"]),
        ("**/*.csv", ["a.csv", "d/b [1].csv", "d/e/c.csv"]),
        ("d/b [1].csv", ["d/b [1].csv"]),
        ("d\\e\\*", ["d/e/c.csv"]),
        ("*.gdb", ["g.gdb"]),
        ("in.zip/z.csv", ["in.zip/z.csv"]),
    ],
)
def test_members_are_chosen_as_files_are(tmp_path, name, pack, pattern, members):
    inner = zipped({"y.csv": A, "z.csv": A})
    packed = pack({"./a.csv": A, "d/b [1].csv": A, "d\\e\\c.csv": A, "g.gdb/1.gdbtable": A, "in.zip": inner})
    (tmp_path / name).write_bytes(packed)
    found = resolved(tmp_path, f"{name}/{pattern}")
    assert list(found) == [f"{name}/{member}" for member in members]
    assert all(file.exists() for file in found.values())


def test_members_are_unpacked_once_mended_and_dropped(tmp_path, monkeypatch):
    (tmp_path / "s.zip").write_bytes(zipped({"a.csv": A, "b.csv": B}))
    resolved(tmp_path, "s.zip/a.csv")["s.zip/a.csv"].write_bytes(b"damaged")
    assert contents(tmp_path, "s.zip/a.csv") == {"s.zip/a.csv": A}
    with monkeypatch.context() as unopened:
        unopened.delattr(zipfile, "ZipFile")
        assert contents(tmp_path, "s.zip/a.csv") == {"s.zip/a.csv": A}
    (tmp_path / "s.zip").write_bytes(zipped({"c.csv": B}))
    resolved(tmp_path, "s.zip")
    assert copies(tmp_path) == {"c.csv": B}


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_keep_their_sidecars_and_tables_stay_packed(tmp_path, suffix, codec):
    for name in ("dem.asc", "soil.csv"):
        (tmp_path / f"{name}.{suffix}").write_bytes(codec.compress(A))
    (tmp_path / "dem.prj").write_bytes(B)
    assert resolved(tmp_path, f"*.{suffix}")[f"soil.csv.{suffix}"].parent == tmp_path
    assert copies(tmp_path) == {"dem.asc": A, "dem.prj": B}


def test_a_vrt_brings_its_sources(tmp_path):
    members = {"all.vrt": b"<V><SourceFilename>t/1.tif</SourceFilename></V>", "t/1.tif": A, "t/1.tfw": A, "t/2.tif": A}
    (tmp_path / "s.zip").write_bytes(zipped(members))
    resolved(tmp_path, "s.zip/all.vrt")
    assert set(copies(tmp_path)) == {"all.vrt", "1.tif", "1.tfw"}


def test_windows_deflate64(tmp_path):
    content, deflater = NOISE * 20, inflate64.Deflater()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", deflater.deflate(content) + deflater.flush())
    packed = patched(patched(packed.getvalue(), 10, "<H", 9), 24, "<I", len(content))
    (tmp_path / "bad.zip").write_bytes(packed)
    (tmp_path / "s.zip").write_bytes(patched(packed, 16, "<I", zlib.crc32(content)))
    assert contents(tmp_path, "s.zip") == {"s.zip/a.csv": content}
    with pytest.raises(InputError, match="CRC"):
        resolved(tmp_path, "bad.zip")


REFUSALS = [
    ("s.zip", zipped({"a.csv": A, "b.tif": A}), "holds several datasets: a.csv, b.tif. Choose, as in 's.zip/a.csv'"),
    ("s.zip/soil.csv", zipped({"soils.csv": A}), "Did you mean 'soils.csv'"),
    ("s.zip", zipped({"report.pdf": A}), "holds no dataset"),
    ("s.zip", zipped({"../a.csv": A}), "outside its own folder"),
    ("s.zip", zipped({"a.vrt": b"<V><SourceFilename>../b.tif</SourceFilename></V>"}), "from another place"),
    ("s.tar", tarred({"a.csv": "b.csv"}), "is a link"),
    ("s.zip", patched(zipped({"a.csv": A}), 8, "<H", 1), "it is encrypted"),
    ("s.zip", zipped({"a.csv": NOISE})[:-40], "cannot be read"),
    ("s.zip", flipped(zipped({"a.csv": NOISE})), "CRC"),
    ("s.tgz", flipped(tarred({"a.csv": NOISE}, "w:gz")), "CRC"),
    ("s.tar/*.csv", tarred({"a.csv": A, "b.csv": B})[:1024], "cut short"),
    ("a.tif.gz", gzip.compress(NOISE)[:-40], "cannot be read"),
    ("s.zip", zipped({"s.zip": zipped({"s.zip": zipped({"s.zip": zipped({"a.csv": A})})})}), "inside 3 other"),
]


@pytest.mark.parametrize(("path", "packed", "cause"), REFUSALS, ids=[cause for *_, cause in REFUSALS])
def test_an_unusable_archive_is_refused_by_name(tmp_path, path, packed, cause):
    (tmp_path / (name := path.partition("/")[0])).write_bytes(packed)
    with pytest.raises(InputError, match=f"^{name}.*{cause}"):
        resolved(tmp_path, path)
    assert not list(tmp_path.rglob("a.csv"))


def test_too_much_expansion_is_refused_from_the_header(tmp_path):
    (entry := tarfile.TarInfo("a.csv")).size = 10**10 + 1
    (tmp_path / "s.tgz").write_bytes(gzip.compress(entry.tobuf()))
    with zipfile.ZipFile(tmp_path / "s.zip", "w") as archive:
        archive.writestr("a.csv", A)
        archive.getinfo("a.csv").file_size = entry.size
    for name in ("s.tgz", "s.zip"):
        with pytest.raises(InputError, match=r"more than 10\.0 GB"):
            resolved(tmp_path, name)


def test_a_compressed_file_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ANY_RATIO_BYTES", 1e6)
    (tmp_path / "a.tif.gz").write_bytes(gzip.compress(bytes(3_000_000)))
    with pytest.raises(InputError, match="would unpack to more than"):
        resolved(tmp_path, "a.tif.gz")
    assert not copies(tmp_path)


def test_a_full_disk(tmp_path, monkeypatch):
    (tmp_path / "s.zip").write_bytes(zipped({"a.csv": bytes(1 << 26)}))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 25, limits[1]))
    try:
        with pytest.raises(InputError, match=r"s\.zip/a\.csv: cannot be saved .* Free some space"):
            resolved(tmp_path, "s.zip")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not copies(tmp_path)
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"needs 0\.1 GB"):
        resolved(tmp_path, "s.zip")


def test_a_reader_complains_of_the_member_not_of_its_copy(tmp_path):
    (tmp_path / "s.zip").write_bytes(zipped({"a.tif": NOISE}))
    inputs, (source,) = inputs_of(tmp_path, "s.zip")
    with pytest.raises(InputError) as caught:
        open_bands(*inputs.files(source), tmp_path)
    rename_copies(caught.value, inputs.copies)
    assert str(caught.value).startswith("s.zip/a.tif: ")
    assert ".work" not in str(caught.value)
