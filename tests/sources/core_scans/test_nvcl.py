"""Harvests from a loopback node, with generated replies and with captured ones."""

import json
import time
from functools import partial

import numpy as np
import pytest
from nvcl_node import ERROR_PAGE, Dataset, nvcl_node
from pydantic import ValidationError
from support import SHARED, Survey, needs_real_data

from gossan.config.drillholes import CoreScans
from gossan.datasets import nvcl, remote
from gossan.datasets.demo.drilling import unmixed, write_package
from gossan.datasets.download_cache import DownloadCache
from gossan.datasets.nvcl import harvest
from gossan.errors import InputError, TransientError

CAPTURED = SHARED / "data/nvcl-responses/nvcl_kit"
METRES = np.arange(3) + 0.5
ALL = np.ones(3)


@pytest.fixture
def node(monkeypatch):
    monkeypatch.setattr(remote.replies, "RETRIES", 1)
    with nvcl_node(monkeypatch) as node:
        for hole in "abc":
            node.scan(hole, f"DDH {hole}", METRES).add("sTSAS", {"Talc": ALL})
        yield node


@pytest.fixture
def fetch(node, tmp_path):
    """A harvest as a new process would make it: nothing is saved for it afterwards."""

    def fetch(**keys):
        settings = CoreScans(**node.source | {"nvcl": node.source["nvcl"] | keys})
        return harvest(settings.path.url, settings.nvcl, DownloadCache(tmp_path / "copies"), 60)

    return fetch


def about(hole, question):
    return [hole] == question.get("holeidentifier") or question.get("logid", [""])[0].startswith(f"{hole}-")


def test_a_harvest_gives_what_the_same_scan_gives_as_a_package(node, fetch, read, tmp_path):
    rng = np.random.default_rng(0)
    depths = np.r_[np.arange(40, 270, 0.25), np.arange(580, 830, 0.25)]  # four windows, of which one is empty
    swir = dict(zip(["Talc", "Calcite", "Aspectral", "Wood"], rng.random((4, len(depths))) ** 4, strict=True))
    tir, keep = {"Quartz": rng.random(len(depths)), "Albite": rng.random(len(depths))}, rng.integers(0, 2, len(depths))
    node.scan("d", "D", depths).add("sTSAS", swir, keep).add("sTSAT", tir, keep).add("uTSAS", {"Topaz": depths})
    ours = read(*fetch(holes="d").files).frame
    theirs = read(write_package(tmp_path, "D", depths, swir, tir, keep=keep)).frame
    assert (list(ours.index), list(ours.columns)) == (list(theirs.index), list(theirs.columns))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert len({question["startdepth"][0] for _, question in node.asked if "logid" in question}) == 4


@pytest.mark.parametrize("version", ["_v704", ""])
def test_old_and_new_servers_give_the_sample_at_the_collar(node, fetch, read, version):
    keep = np.arange(300) != 7
    node.scan("d", "D", np.arange(300.0), version=version).add("sTSAS", {"Talc": np.ones(300)}, keep.astype(int))
    assert read(*fetch(holes="d.").files).scans.depth_from.tolist() == np.flatnonzero(keep).tolist()


def test_a_hole_has_all_of_its_datasets_and_each_sensor_its_own_mask(node, fetch, read):
    node.datasets[0].add("sTSAT", {"Quartz": ALL}, np.array([1, 0, 1]))
    node.scan("a", "DDH a", METRES + 3).add("sjCLST", {"Albite": ALL})
    frame = read(*fetch(holes=["ddh A"]).files).frame.loc["DDH a"].fillna(-1)
    assert frame.T.to_numpy().tolist() == [[1, 1, 1, -1, -1, -1], [0, -1, 0, 1, 1, 1], [1, -1, 1, 0, 0, 0]]


def test_services_that_differ_in_their_queries_share_no_copy_unless_by_a_login(node, tmp_path):
    def folder(query):
        settings = CoreScans(**node.source | {"path": f"{node.source['path']}?{query}"})
        return harvest(settings.path.url, settings.nvcl, DownloadCache(tmp_path / "copies"), 60).files[0].parent

    assert folder("state=WA") == folder("state=WA&token=1") != folder("state=SA")


def test_only_new_changed_and_damaged_holes_are_fetched(node, fetch):
    node.datasets[2].modified = None
    files = fetch().files
    assert node.downloaded() == ["a", "b", "c"]
    assert fetch().files == files
    assert [question.get("holeidentifier") for _, question in node.asked] == [None, ["all"], ["c"]]
    node.datasets[0].modified = "2024-01-01T00:00:00Z"
    node.datasets[2].add("sTSAT", {"Quartz": ALL})
    node.scan("d", "DDH d", METRES).add("sTSAS", {"Talc": ALL})
    assert (len(fetch().files), node.downloaded()) == (4, ["a", "c", "d"])
    files[1].write_bytes(b"damaged")
    del node.holes["d"]
    assert (fetch().files, node.downloaded()) == (files, ["b"])


FAULTS = [ERROR_PAGE, b"", b"null", b"[]", b"<DatasetCollection/>", b"<Dataset", b"StartDepth,EndDepth\n1", 404, 500]


@pytest.mark.parametrize("page", ["getDatasetCollection", "downloadscalars"])
def test_a_hole_that_fails_is_passed_over_and_never_replaces_an_earlier_copy(node, fetch, page):
    (earlier,) = fetch(holes="a").files
    content, node.datasets[0].modified = earlier.read_bytes(), "2024-01-01"
    for fault in FAULTS:
        node.instead = lambda asked, question, fault=fault: (
            fault if asked == page and (about("a", question) or about("b", question)) else None
        )
        files, missed = fetch()
        assert (len(files), files[0].read_bytes(), list(missed)) == (2, content, ["DDH a", "DDH b"]), fault
        assert missed["DDH a"].endswith("the earlier copy is used")
    node.instead = lambda *_: None
    assert (len((found := fetch()).files), found.missed) == (3, {})


@pytest.mark.parametrize("fault", [ERROR_PAGE, b"", 503, "silence"])
def test_a_passing_fault_in_any_reply_changes_nothing(node, fetch, read, monkeypatch, fault):
    monkeypatch.setattr(remote.replies, "TIMEOUT_SECONDS", 0.5 if fault == "silence" else 60)

    def first_time(page, question):
        if node.asked.count((page, question)) == 1 and (fault != "silence" or page == "ows"):
            return time.sleep(0.7) if fault == "silence" else fault
        return None

    node.instead = first_time
    assert len(read(*fetch().files).frame) == 9
    assert [page for page, _ in node.asked].count("ows") > 1


def test_a_harvest_stops_when_the_server_does_and_resumes(node, fetch, monkeypatch):
    monkeypatch.setattr(nvcl, "CONNECTIONS", 1)
    for hole in "defghijk":
        node.scan(hole, hole, METRES).add("sTSAS", {"Talc": ALL})
    node.instead = lambda *_: 503 if any(about("c", question) for _, question in node.asked) else None
    with pytest.raises(TransientError, match="stopped answering"):
        fetch()
    node.downloaded()
    node.instead = lambda _, question: 500 if any(about(hole, question) for hole in "cdefghi") else None
    assert (len(fetch().files), node.downloaded()) == (4, ["j", "k"])  # broken holes are not a broken server


def test_holes_are_chosen_and_named(node, fetch, read):
    node.holes["b"], node.page_size = "ddh A", 2
    holes = lambda **keys: read(*fetch(**keys).files).scans.holes  # noqa: E731
    assert holes() == ["DDH a (a)", "DDH c", "ddh A (b)"]
    assert holes(bounds=[130.5, -31, 140, -29], names="id") == ["b", "c"]
    assert holes(wfs=None) == ["a", "b", "c"]
    with pytest.raises(InputError, match="has no scanned hole 'DDH cc'. Did you mean 'DDH c'"):  # noqa: RUF043
        fetch(holes="DDH cc")


@pytest.mark.parametrize("reply", [ERROR_PAGE, b"", b"[]", b'{"features": []}', b'{"features": [1]}', 500])
def test_a_listing_that_fails_stops_the_run_and_keeps_the_copies(node, fetch, reply):
    files = fetch().files
    node.instead = lambda page, _: reply if page == "ows" else None
    with pytest.raises(InputError, match="/ows: "):
        fetch()
    assert all(file.exists() for file in files)


def test_providers_are_known_by_name_and_settings_are_checked():
    source = partial(CoreScans, kind="core_scans")
    assert source(nvcl="sa").path == "https://sarigdata.pir.sa.gov.au/***/NVCLDataServices"
    assert [source(nvcl={"provider": name}).nvcl.cql for name in ("NSW", "NT")] == [True, False]
    assert source(path="https://example.org/NVCLDataServices").nvcl
    assert "secret" not in source(nvcl={"provider": "WA", "wfs": "https://me:secret@example.org/ows"}).model_dump_json()
    for keys, complaint in [
        ({"nvcl": "NWS"}, "unknown NVCL provider"),
        ({"nvcl": {}, "path": "scans"}, "not the address of a web service"),
        ({"nvcl": {"provider": "WA", "bounds": [-30, 120, -20, 130]}}, "impossible 'bounds'"),
    ]:
        with pytest.raises(ValidationError, match=complaint):
            source(**keys)


def test_a_run_publishes_only_when_a_hole_changes(node, tmp_path):
    survey = Survey(tmp_path)
    survey.settings = {"name": "test", "sources": {"scans": node.source}}
    node.instead = lambda _, question: ERROR_PAGE if about("c", question) else None
    first = survey.run()
    assert first.manifest["sources"]["scans"]["not_harvested"][0].startswith("DDH c (the server sent a web page")
    node.datasets[0].modified = "2024-01-01"  # but its results are the same
    assert not survey.outcome().is_new
    node.instead = lambda *_: None
    assert survey.run().manifest["sources"]["scans"]["holes"] == 3


@needs_real_data
@pytest.mark.parametrize(
    ("listing", "cql", "datasets", "thermal"),
    [
        ("full_wfs_cql", True, "dataset_coll", "sTSAT"),
        ("full_wfs_xml", False, "dataset_coll_time", "sjCLST"),
        ("bbox_wfs", True, "dataset_coll_time_bad", None),
        ("full_wfs_cql", True, None, "sTSAT"),
    ],
)
def test_captured_replies(node, fetch, read, listing, cql, datasets, thermal):
    """No reply of downloadscalars was captured, so those are made up for the logs that the captured replies name."""
    from gossan.datasets.nvcl.catalogue import _logs, _parsed

    first, second, third, *_ = json.loads((CAPTURED / f"{listing}.json").read_bytes())["features"]
    wanted = [each["id"].removeprefix("gsml.borehole.") for each in (first, second, third)]
    collection = (CAPTURED / f"{datasets}.txt").read_bytes() if datasets else None
    listed = (CAPTURED / "logcoll_scalar.txt").read_bytes()
    logs = _logs(_parsed("DatasetCollection", collection)[0] if collection else _parsed("LogCollection", listed))
    amounts = {"Talc": ALL, "Quartz": 3 * ALL, "Albite": 0 * ALL}
    values = {name: each for way in ("sTSAS", "sTSAT", "sjCLST") for name, each in unmixed(amounts, way).items()}
    node.datasets = [Dataset("x", wanted[0], METRES, {log.id: (log.name, values.get(log.name, ALL)) for log in logs})]

    def captured(page, question):
        if page == "ows":
            assert (question["method"], "CQL_FILTER" in question) == ("GET" if cql else "POST", cql)
            return (
                CAPTURED / f"{listing if question.get('startIndex', ['0']) == ['0'] else 'empty_wfs'}.json"
            ).read_bytes()
        if page == "getLogCollection":
            return listed
        if page == "getDatasetCollection" and not about(wanted[0], question):
            return (
                CAPTURED / ("dataset_coll_empty.txt" if about(wanted[1], question) else "error_page.html")
            ).read_bytes()
        return (
            collection or node.datasets[0].xml(False).join(["<DatasetCollection>", "</DatasetCollection>"]).encode()
            if page == "getDatasetCollection"
            else None
        )

    node.instead = captured
    files, missed = fetch(cql=cql, holes=wanted)
    frame = read(*files).frame.loc[first["properties"]["name"]]
    assert len(missed) == 2
    for sensor in ["SWIR", "TIR"][: 1 + bool(thermal)]:
        assert frame[sensor].to_numpy().tolist() == [[0.75, 0.25]] * 3
    asked = {log for _, question in node.asked for log in question.get("logid", [])}
    assert {log.name.split()[-1] for log in logs if log.id in asked} == {"sTSAS", thermal, "Mask"} - {None}
