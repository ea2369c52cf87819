"""Telling, without running the graph, that there is nothing to do."""

import os

import pytest
from support import field

from gossan.flows import pipeline


@pytest.fixture
def published(survey, monkeypatch):
    monkeypatch.setattr("gossan.store.fingerprints.SETTLED_NS", 0)
    survey.raster("sheet-1.tif", field(1))
    survey.sources["sheets"] = {"kind": "raster", "path": "sheet-*.tif"}
    return survey.run()


def unchanged(survey, **options):
    return pipeline.unchanged(pipeline.Request(survey.save(), **options))


def test_only_a_run_with_nothing_to_do_or_report_is_skipped(survey, published):
    outcome = unchanged(survey)
    assert (outcome.release, outcome.is_new, outcome.held) == (published, False, [])
    assert unchanged(survey, retrain=True) is None
    assert unchanged(survey, region="Nowhere") is None

    died = survey.output / pipeline.LIVE_RUNS / "killed.run"
    died.parent.mkdir()
    died.touch()
    assert unchanged(survey) is None
    died.unlink()

    survey.sources["sheets"]["quantity"] = "elevation"
    assert unchanged(survey) is None
    del survey.sources["sheets"]["quantity"]
    assert unchanged(survey)

    sheet = survey.folder / "sheet-1.tif"
    sheet.with_name("sheet-2.tif").write_bytes(sheet.read_bytes())
    assert unchanged(survey) is None
    sheet.with_name("sheet-2.tif").unlink()
    assert unchanged(survey)

    before = sheet.stat()
    survey.raster("sheet-1.tif", field(1) + 0.01)
    os.utime(sheet, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert unchanged(survey) is None
    sheet.unlink()
    assert unchanged(survey) is None
