"""The test on later finds."""

import numpy as np
from support import PLACED, centres, field

from gossan.jobs.prospectivity.metrics import finding


def test_later_finds_are_ranked_by_a_model_that_never_saw_them(survey):
    """Early deposits lie on the signal's highs. Later ones lie there too, or else on the decoy's alone."""
    rng = np.random.default_rng(0)
    alike = rng.permutation(np.argwhere(field(1) > 1.3))
    unlike = rng.permutation(np.argwhere((field(2) > 1.5) & (field(1) < 0)))
    years = ["1950", "c. 1890s", "12/03/1961", "19700301"] * 10 + ["1995-06-01"] * 15 + ["", "unknown", "9999"]
    gold = survey.planted().jobs.pop("gold") | {"products": ["score"]}
    for name, later in {"alike": alike[40:58], "unlike": unlike[:18]}.items():
        x, y = centres(*np.concatenate([alike[:40], later]).T)
        path = survey.table(f"{name}.csv", x=x, y=y, found=years, note="old")
        survey.jobs[name] = gold | {"deposits": {"path": path, "year": "found", **PLACED}}
    survey.jobs["recent"] = gold | {"deposits": survey.jobs["alike"]["deposits"] | {"known_by": 2000}}
    release = survey.run()
    found = {name: release.metrics(name)["discoveries"] for name in survey.jobs}
    assert [found["alike"][key] for key in ("year", "known", "later", "undated")] == [1970, 40, 15, 3]
    assert found["alike"]["model"]["for_half"] <= found["alike"]["model"]["for_all"] < 0.2
    assert found["unlike"]["model"]["search"] > 0.35
    assert "half of the 15 discoveries after 1970" in finding(release.metrics("alike"))
    assert found["recent"]["skipped"] == "no deposit was found after 2000"

    survey.jobs["alike"]["deposits"]["year"] = "note"
    assert "its column 'note' holds no year" in survey.refusal()
