"""A job's choice of layers, and its components."""

import numpy as np
import pandas as pd
import pytest
from support import Survey, field


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    survey = Survey(tmp_path_factory.mktemp("evidence")).planted()
    rocks = survey.raster("rocks.tif", (field(1) > 1).astype("u1") + 1)
    survey.sources["rocks"] = {"kind": "raster", "path": rocks, "categorical": True, "classes": {2: "skarn"}}
    survey.sources["signal"]["units"] = "mGal"
    gold = survey.jobs["gold"]
    survey.jobs["rocky"] = gold | {"layers": "rocks"}
    survey.jobs["blind"] = gold | {"layers": ["dec*"], "products": ["score"]}
    gold |= {"layers": ["signal", "decoy"], "components": {"source": ["signal"], "trap": ["decoy"]}}
    return survey, survey.run()


def test_a_job_reads_only_its_layers(published):
    release = published[1]
    assert list(release.maps("gold")["source"]) == ["decoy", "signal"]
    assert abs(np.corrcoef(release.maps("blind")["score"].to_numpy().ravel(), field(1).ravel())[0, 1]) < 0.4
    evidence = {
        job: " ".join(pd.read_csv(release.folder(job) / "targets.csv")["evidence"][:3]) for job in ("gold", "rocky")
    }
    assert "mGal" in evidence["gold"]
    assert "in skarn" in evidence["rocky"]
    assert "signal" not in evidence["rocky"]


def test_components_are_parts_of_the_score_and_the_weakest_is_named(published):
    release = published[1]
    maps = release.maps("gold").load()
    total = maps["component_source"] + maps["component_trap"] + maps["contribution"].base
    np.testing.assert_allclose(total, maps["score"], atol=1e-4)
    targets = pd.read_csv(release.folder("gold") / "targets.csv")
    for target in targets.itertuples():
        here = maps.sel(x=target.x, y=target.y)
        parts = {name: float(here[f"component_{name}"]) for name in ("source", "trap")}
        assert target.component_source == pytest.approx(parts["source"], abs=1e-3)
        assert target.weakest_component == min(parts, key=parts.get)
    assert targets["weakest_component"][0] == "trap"
    assert ">Trap</button>" in (release.folder("gold") / "report.html").read_text()


def test_components_train_nothing_and_wrong_names_are_refused(published):
    survey, first = published
    gold = survey.jobs["gold"]
    gold["components"] = {"pathway": ["signal"]}
    release = survey.run()
    assert release.manifest["prospectivity"]["gold"]["trained_in"] == first.id
    assert [name for name in release.maps("gold") if "component" in name] == ["component_pathway"]
    gold["components"] = {"pathway": ["rocks"]}
    assert "components.pathway' has 'rocks', which is no layer" in survey.refusal()
    gold |= {"components": {}, "layers": ["signl"]}
    assert "Did you mean 'signal'?" in survey.refusal()
