"""What archives and laboratories write, and the one value that a geologist would take from it."""

import numpy as np
import pytest
from holes import read_texts
from support import PLACED, centres

from gossan.errors import GateError

ROWS, COLUMNS = np.array([(r, c) for r in range(5, 70, 12) for c in range(4, 90, 17)]).T
X, Y = centres(ROWS, COLUMNS)
N = len(X)


def source(path, **settings):
    return {"kind": "geochem", "path": path, "derive": [], **PLACED, **settings}


def at_samples(survey, path, **settings):
    survey.sources["s"] = source(path, **settings)
    return {name[2:]: layer.to_numpy()[ROWS, COLUMNS] for name, layer in survey.run(retrain=True).cube.items()}


def table(survey, **columns):
    """Each column's last cell fills the rest of it."""
    return survey.table("s.csv", x=X, y=Y, **{k: [*v, *[v[-1]] * (N - len(v))] for k, v in columns.items()})


def close(found, expected):
    np.testing.assert_allclose(found[: len(expected)], expected, rtol=2e-3)


def test_a_ceiling_yields_to_its_reassay(survey):
    columns = {
        "Cu_ppm": [">10000", 10000, ">10000", 64],
        "Cu_pct": [9, 4.2, "", "<0.01"],
        "Zn_ICP_ppm": [10000, 9999, 50000, 120],
        "Zn_OG62_pct": [">30", 2.5, 7.1, 0.02, ""],
        "Zn_VOL_pct": [41.5, ""],
        "Ba_ICP_ppm": [2000, 310],
        "Ba_XRF_ppm": [5400, 350, ""],
    }
    found = at_samples(survey, table(survey, **columns))
    close(found["Cu"], [90_000, 42_000, 10_000, 64])
    close(found["Zn"], [415_000, 25_000, 71_000, 120])
    close(found["Ba"], [5400, 310])


@pytest.mark.parametrize("first", [10_000, ""])
def test_many_reassays_are_not_levelled_down_to_background(survey, first):
    rich = np.arange(N) % 5 % 2 == 1
    columns = {"Cu_ICP_ppm": [first if each else 41 for each in rich], "Cu_OG_pct": [3.3 if r else "" for r in rich]}
    close(at_samples(survey, table(survey, **columns), medium="soil")["Cu"], np.where(rich, 33_000, 41))


def test_a_reassay_in_a_long_table_counts_in_its_holes_mean(survey):
    rows = [
        f"{x},{y},H{n},{depth},Cu,100,ppm,ICP" for n, (x, y) in enumerate(zip(X, Y, strict=True)) for depth in (0, 1)
    ]
    rows[0] = rows[0].replace(",100,", ",>10000,")
    rows.append(f"{X[0]},{Y[0]},H0,0,Cu,9,%,OG")
    path = survey.text("s.csv", "\n".join(["x,y,hole,depth_from,analyte,value,unit,method", *rows]))
    close(at_samples(survey, path)["Cu"], [3000, 100])


HEADERS = {
    "above": ["Job,{blank},ME-ICP61,Cu-OG62,Au-AA23,Au-GRA21", "SAMPLE,{place},Cu,Cu,Au,Au", ",{blank},ppm,%,ppm,ppm"],
    "beneath": [
        "SAMPLE,{place},Cu,Cu,Au,Au",
        "Method,{blank},ME-ICP61,Cu-OG62,Au-AA23,Au-GRA21",
        "Units,{blank},ppm,%,ppm,ppm",
        "Detection limit,{blank},1,0.001,0.005,0.05",
    ],
    "first": ["SAMPLE,{place},ME-ICP61,Cu-OG62,Au-AA23,Au-GRA21", ",{blank},Cu,Cu,Au,Au", ",{blank},ppm,%,ppm,ppm"],
}  # fmt: skip
RESULTS = [">10000,9.0,>10.0,31.5", "10000,4.2,10,12.2", "64,,0.02,"]


@pytest.mark.parametrize("methods", HEADERS)
def test_a_laboratorys_header_at_the_surface(survey, methods):
    head = [line.format(blank=",", place="x,y") for line in HEADERS[methods]]
    rows = [f"S{n},{X[n]},{Y[n]},{RESULTS[min(n, 2)]}" for n in range(N)]
    found = at_samples(survey, survey.text("s.csv", "\n".join(head + rows)), gate={"max_quarantined": 0})
    close(found["Cu"], [90_000, 42_000, 64])
    close(found["Au"], [31.5, 12.2, 0.02])


@pytest.mark.parametrize("methods", HEADERS)
def test_a_laboratorys_header_in_holes(tmp_path, methods):
    head = [line.format(blank=",,", place="hole,from,to") for line in HEADERS[methods]]
    rows = [f"S{n},A,{n},{n + 1},{cells}" for n, cells in enumerate(RESULTS)]
    read = read_texts(tmp_path, collars="hole,x,y,z; A,0,0,0", assays="; ".join(head + rows))
    assert read.holes.assays["Cu", "Au"].rows() == [(90_000, 31.5), (42_000, 12.2), (64, 0.02)]


def test_repeats_of_round_grades_are_still_averaged(tmp_path):
    assays = "hole,from,to,Au_ppm,Au_ppm_2; A,0,1,0.5,0.7; A,1,2,2,4; A,2,3,7.31,"
    assert read_texts(tmp_path, collars="hole,x,y,z; A,0,0,0", assays=assays).holes.assays["Au"].to_list() == [
        0.6,
        3,
        7.31,
    ]


def test_columns_that_are_not_the_element(survey):
    columns = {
        "Pb_ppm": ["<10", 40],
        "Pb_Zn_ppm": [900],
        "U_ppm": ["", 3],
        "U_W_ppb": [0.1],
        "Cu_ppm": ["<4", 30],
        "Cu_ppm_list": ["30, ES; 44, AA"],
        "Cu_ppm_notes": ["30, ES; 44, AA"],
        "Cu_sol_ppm": [3],
        "Zn_4acid_ppm": [70],
        "Zn_XRF_ppm": [""],
    }
    found = at_samples(survey, table(survey, **columns))
    close([found[element][0] for element in ("Pb", "U", "Cu", "Zn")], [5, 3, 2, 70])
    unused = survey.run().manifest["sources"]["s"]["files"][0]["unused"]
    assert unused == ["Pb_Zn_ppm", "U_W_ppb", "Cu_ppm_list", "Cu_ppm_notes", "Cu_sol_ppm"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Fe2O3_pct": [9, "<0.1", 1], "FeO_pct": [1, 9]}, [70_720, 69_960, 76_950]),
        ({"Fe2O3_pct": [10], "FeO_pct": [8.998]}, [69_940]),  # one total, written twice
        ({"Fe2O3_pct": [9], "FeO_pct": [1], "Fe2O3T_pct": ["", 10.11]}, [70_720, 70_720]),
        ({"Fe2O3_pct": ["", 10], "FeO_pct": [1]}, [69_940]),
    ],
)
def test_ferric_and_ferrous_iron(survey, columns, expected):
    close(at_samples(survey, table(survey, **columns))["Fe"], expected)


def test_a_gap_code_is_no_detection_limit(survey):
    columns = {"Cu_ppm": [-999.25, -9, -99.9, -32768, 99999, 21], "Au_ppm": [-1, -7, -0.002, 0.004]}
    found = at_samples(survey, table(survey, **columns))
    close(found["Cu"], [21] * N)
    assert found["Au"].max() < 0.00401
    close(found["Au"][2:], [0.001])


def test_an_element_is_not_levelled_against_its_oxide(survey):
    gap = np.arange(N) % 3 == 0
    columns = {"Nb_ppm": np.where(gap, -9999, 49), "Nb2O5_ppm": np.where(gap, 0, 70.1)}
    close(at_samples(survey, table(survey, **columns))["Nb"], [49] * N)
    columns = {"Nb_ppm": np.where(gap, -9999, 49), "Nb2O5_ppm": np.where(gap, 140.2, -9999)}
    close(at_samples(survey, table(survey, **columns))["Nb"], [98, 49])


def test_impossible_concentrations_fail_the_gate_with_the_likely_unit(survey):
    path = table(survey, Fe=[3.1], Au=[6], Cu=[20])
    message = survey.refusal(1, s=source(path, unit="ppm", medium="stream"))
    assert "Au is typically 6 ppm in the stream samples of s.csv, so its unit is probably ppb" in message
    assert "Fe is typically 3.1 ppm in the stream samples of s.csv, so its unit is probably %" in message
    assert "Cu is" not in message
    close(at_samples(survey, path, unit="ppm", units={"Fe": "%"}, medium="rock")["Au"], [6])
    close(at_samples(survey, path, unit="ppm", units={"Au": "ppb"}, gate={"range": {"Fe": [0, 9]}})["Fe"], [3.1])


def test_impossible_concentrations_in_holes(tmp_path):
    assays = "; ".join(["hole,from,to,Au_ppm", *(f"A,{n},{n + 1},{300 + n}" for n in range(12))])
    with pytest.raises(GateError, match="probably ppb"):
        read_texts(tmp_path, collars="hole,x,y,z; A,0,0,0", assays=assays)


def test_media_codes_duplicates_and_controls(survey):
    codes = [*np.where(COLUMNS < 40, "ROCKC", "STREA"), "Field Duplicate", "DUP", "Standard", "STREA"]
    path = survey.table(
        "s.csv",
        x=[*X, X[0], X[4] + 5, None, X[9]],
        y=[*Y, Y[0], Y[4], None, Y[9]],
        SAMPLETYPE=codes,
        WAMEX_A_NO=7,
        Cu_ppm=[10] * N + [1000, 40, 500, "oops"],
    )
    found = at_samples(survey, path)
    assert set(found) == {"rock_Cu", "rock_Cu_surrounding", "stream_Cu"}
    assert [found["rock_Cu"][0], found["stream_Cu"][4]] == pytest.approx([100, 20], rel=0.01)
    facts = survey.run().manifest["sources"]["s"]
    assert facts["files"][0]["campaign"] == ["WAMEX_A_NO"]
    assert facts["rows"] == {"read": N + 4, "left_out": 1, "quarantined": 1, "outside": 0, "usable": N + 3}


@pytest.mark.parametrize(
    ("name", "spread", "scatter", "gold", "sign"),
    [
        ("s.csv", 2000, 0.1, 0.3, "ore grade"),
        ("rock_chips.csv", 2000, 0.1, 0.003, "name"),
        ("s.csv", 130, 1.2, 0.003, "neighbours differ"),
    ],
)
def test_samples_that_look_like_rock_chips_are_asked_about(survey, name, spread, scatter, gold, sign):
    rng = np.random.default_rng(0)
    x, y = (np.repeat(each[:32:4], 20) + rng.normal(0, spread, 160) for each in (X, Y))
    path = survey.table(name, x=x, y=y, Au_ppm=gold * rng.lognormal(0, scatter, 160))
    message = survey.planted().refusal(s=source(path))
    assert sign in message
    assert "targeted: true" in message
