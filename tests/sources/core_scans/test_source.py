"""A `core_scans` source in a project, from its files to the release."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from paths import fetched
from servers import website
from support import Survey, quarantine

from gossan.config.drillholes import CoreScans
from gossan.config.project import Project
from gossan.datasets.demo.drilling import write_package
from gossan.datasets.scans import tsg
from gossan.sources.core_scans import ScanReader, pieces_in

DEPTHS = np.array([0.5, 1.5, 2.5])
ALL = np.ones(3)


def project(folder, **source):
    survey = Survey(folder)
    survey.sources["scans"] = {"kind": "core_scans", **source}
    del survey.settings["grid"]
    return survey


def test_a_release_holds_the_scans_and_a_new_hole_is_read_alone(tmp_path, monkeypatch):
    survey = project(tmp_path, path="scans", aliases="aliases.csv", drillholes="holes")
    collars = survey.table("collars.csv", hole=["DDH-1", "B"], x=[0, 9], y=[0, 9], z=[0, 0], depth=[9, 9])
    survey.sources["holes"] = {"kind": "drillholes", "crs": "local", "collars": {"path": collars}}
    survey.text("aliases.csv", "scan,hole\nb_chips,B\nC,X\nC,Y\n")
    write_package(tmp_path / "scans/1", "ddh1", DEPTHS, {"Talc": ALL, "Calcite": DEPTHS > 1}, {"Quartz": ALL})
    write_package(tmp_path / "scans/2", "B_chips", np.r_[np.arange(30) / 10, -5], {"Talc": np.ones(31)})
    release = survey.run()
    scans = xr.open_zarr(release.path / "core_scans/scans.zarr")
    assert (scans.abundance.dims, list(scans.sensor.values)) == (("interval", "mineral"), ["SWIR", "SWIR", "TIR"])
    assert (list(scans.hole.values), list(scans.depth_from.values)) == (["B"] * 3 + ["ddh1"] * 3, [0, 1, 2] * 2)
    np.testing.assert_array_equal(scans.abundance[2:5], [[0, 1, np.nan], [0, 1, 1], [0.5, 0.5, 1]])
    bad = quarantine(release)[["file", "row", "value"]].to_numpy().tolist()
    assert bad == [["scans/2/B_chips_tsg.tsg", 31, "-5.0"], ["aliases.csv", 3, "C"], ["aliases.csv", 4, "C"]]
    assert [gate["subject"] for gate in release.manifest["gates"]].count("holes") == 1

    opened, read_samples = [], tsg.read_samples
    monkeypatch.setattr(tsg, "read_samples", lambda file: opened.append(file.name) or read_samples(file))
    write_package(tmp_path / "scans/3", "C", DEPTHS, {"Topaz": ALL})
    assert survey.run().manifest["sources"]["scans"]["unmatched"] == ["C"]
    assert opened == ["C_tsg.tsg"]


def test_a_reader_can_be_sent_to_a_cluster(tmp_path):
    reader = ScanReader("scans", CoreScans(kind="core_scans", path="https://example.org/A_tsg.tsg"))
    file = write_package(tmp_path, "A", DEPTHS, {"Talc": ALL})
    pickle.loads(pickle.dumps(reader)).read(file, file.name, tmp_path)
    assert [piece.abundance().tolist() for piece in pieces_in(tmp_path, file.name)] == [[[1], [1], [1]]]


def test_every_damaged_package_is_named_at_once(tmp_path):
    for hole in "ABC":
        write_package(tmp_path, hole, DEPTHS, {"Talc": ALL}, {"Quartz": ALL})
    (tmp_path / "A_tsg_tir.bip").write_bytes(b"short")
    (tmp_path / "C_tsg.bip").unlink()
    message = project(tmp_path, path="*.tsg").refusal()
    assert "A_tsg_tir.bip: has 5 bytes" in message
    assert "These cannot be read either: C_tsg.tsg." in message


def test_the_gate_fails_on_many_bad_rows_and_a_source_needs_a_mineral(tmp_path):
    survey = project(tmp_path, path="scans.csv", unit="fraction")
    survey.table("scans.csv", hole="A", depth=[1, -2], Talc=0.5)
    assert "row 3 of scans.csv: the depth is missing or impossible ('-2' in depth)" in survey.refusal(1)
    survey.table("scans.csv", hole="A", depth=[1, 2], Talc=pd.NA)
    assert "scans.csv: has no minerals" in survey.refusal()


@pytest.mark.parametrize("path", ["A/A_tsg.tsg", "A/*", "**/*.tsg", "A", "*.zip", "{}/A_tsg.tsg"])
def test_a_package_is_one_input_however_it_is_named(tmp_path, tmp_path_factory, monkeypatch, path):
    write_package(folder := tmp_path / "A", "A", DEPTHS, {"Talc": ALL}, {"Quartz": ALL})
    for extra in ("A_tsg.ini", "A_tsg_cras.bip", "A_tsg_hires.dat", "A_tsg_mir.tsg", "A_tsg_mir.bip"):
        (folder / extra).write_text("unused")
    shutil.make_archive(folder, "zip", folder)
    with website(monkeypatch, secure=False) as site:
        site.files = {f"/{file.name}": file.read_bytes() for file in folder.iterdir()}
        settings = Project(name="test", sources={"scans": {"kind": "core_scans", "path": path.format(site.url)}})
        inputs = fetched(settings, tmp_path, tmp_path_factory.mktemp("work"))
    assert [file.name for file in inputs.files(settings.sources["scans"])] == ["A_tsg.tsg"]
    names = {name.rpartition("/")[2] for name in inputs.checksums}
    assert names == {"A_tsg.tsg", "A_tsg.bip", "A_tsg_tir.tsg", "A_tsg_tir.bip"}
