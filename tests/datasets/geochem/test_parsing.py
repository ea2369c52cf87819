"""Headers, cells and numbers, one at a time."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossan.datasets.geochem.analytes import element_in, parse_header
from gossan.datasets.geochem.layout import Cell, Censor, parse_cell
from gossan.datasets.notation import AmbiguousNumberError, number, unit_factor


def cell(text):
    return parse_cell(text, lambda digits: number(digits.strip(), "."))


@pytest.mark.parametrize(
    ("header", "formula", "factor", "method", "limit"),
    [
        ("Cu", "Cu", None, "", None),
        ("AS", "As", None, "", None),
        ("Au_ppb", "Au", 1e-3, "", None),
        ("Au (g/t)", "Au", 1, "", None),
        ("CuPPM", "Cu", 1, "", None),
        ("ppm Zn", "Zn", 1, "", None),
        ("Pt_ugkg", "Pt", 1e-3, "", None),
        ("Hg [µg/kg]", "Hg", 1e-3, "", None),
        ("Pb_mg_kg", "Pb", 1, "", None),
        ("Na2O_%", "Na2O", 1e4, "", None),
        ("FE2O3 wt. %", "Fe2O3", 1e4, "", None),
        ("SiO₂ (wt%)", "SiO2", 1e4, "", None),
        ("BaO__", "BaO", None, "", None),
        ("Gold (g/t)", "Au", 1, "", None),
        ("Au-AA23_ppm", "Au", 1, "AA23", None),
        ("Cu/ppm", "Cu", 1, "", None),
        ("Cu.", "Cu", None, "", None),
        ("CuT_pct", "Cu", 1e4, "TOTAL", None),
        ("TFe %", "Fe", 1e4, "TOTAL", None),
        ("u_dn_ppm", "U", 1, "DN", None),
        ("Ag_ICP_PPB", "Ag", 1e-3, "ICP", None),
        ("Au_ppm_2", "Au", 1, "2", None),
        ("Ag ICP-MS mg/kg 0.03", "Ag", 1, "ICP-MS", 0.03),
        ("FeT XRF mg/kg 35", "Fe", 1, "XRF TOTAL", 35),
        ("Fe2O3(T) %", "Fe2O3", 1e4, "TOTAL", None),
        ("FeO*", "FeO", None, "TOTAL", None),
        ("TFe2O3_pct", "Fe2O3", 1e4, "TOTAL", None),
        ("Fe as Fe2O3 %", "Fe2O3", 1e4, "", None),
        ("Al203_pct", "Al2O3", 1e4, "", None),
        ("Pr2O3_ppm", "Pr2O3", 1, "", None),
        ("TB2O3_PPM", "Tb2O3", 1, "", None),
        ("Fe O Pct", "FeO", 1e4, "", None),
        ("Cu / ppm", "Cu", 1, "", None),
        ("Cu-OG62 %", "Cu", 1e4, "OG62", None),
        ("ME-MS61_Cu_ppm", "Cu", 1, "ME-MS61", None),
        ("Total Fe %", "Fe", 1e4, "TOTAL", None),
        ("Au_NA_ppb", "Au", 1e-3, "NA", None),
        ("Cu_ME-ICP61_ppm", "Cu", 1, "ME-ICP61", None),
    ],
)
def test_headers(header, formula, factor, method, limit):
    found = parse_header(header)
    assert (found.formula, unit_factor(found.unit or ""), found.method, found.limit) == (formula, factor, method, limit)


@pytest.mark.parametrize(
    "header",
    [
        "",
        "Sample_ID",
        "LOI_ppm",
        "Cu_Zn",
        "K/Th",
        "Cu_ppm_err",
        "U_cps",
        "As received",
        "CO2__",
        "Au_eq_ppm",
        "Zn ug/L",
        "Cut_Au_ppm",
        "Pb-Zn_pct",
        "Iron oxide %",
        "Cu_recovery_pct",
        "Pb_Zn_pct",
        "Pb + Zn (%)",
        "Pt_Pd_Au_ppb",
        "Na2O+K2O %",
        "Cu / Zn ppm",
        "Cu_pct_Zn_pct",
        "Th_U_ppm",
        "U_W_PPB",
        "F_water_ppb",
        "Zn_dissolved_ppm",
        "Fe_ferrous_pct",
        "Cu_ppm_ALL",
        "Cu_ppm_log10",
    ],
)
def test_headers_that_are_not_assays(header):
    assert parse_header(header) is None


@pytest.mark.parametrize(
    ("oxide", "share"), [("Fe2O3", 0.6994), ("SiO2", 0.4674), ("U3O8", 0.8480), ("K2O", 0.8301), ("Cu", 1)]
)
def test_oxides_convert_by_the_published_factors(oxide, share):
    assert element_in(oxide)[1] == pytest.approx(share, abs=1e-4)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["<5", "< 5", "≤5", "<=5", "5L", "5 N", "0-5", "\uff1c\uff15"], Cell(5, Censor.BELOW)),
        ([">10,000", "10000G"], Cell(10_000, Censor.ABOVE)),
        (["N.D.", "bdl", "<LOD", "X"], Cell(None, Censor.BELOW)),
        (["", "N.S.", "INS", "n/a", "-", "B"], Cell()),
        (["1.5%", "1,5 %"], Cell(1.5, Censor.MEASURED, 1e4)),
        (["<2 ppb"], Cell(2, Censor.BELOW, 1e-3)),
        (["1 234.5", "1,234.5", "1.234,5", "1.2345E3"], Cell(1234.5, Censor.MEASURED)),
        (["10-1000"], Cell(100, Censor.MEASURED)),
    ],
)
def test_cells(texts, expected):
    assert {cell(text) for text in texts} == {expected}


@pytest.mark.parametrize(
    "text", ["see notes", "1.2.3", "12 apples", "inf", "<", "#DIV/0!", "5-2", "2020-01-05", "1_000"]
)
def test_unreadable_cells(text):
    assert math.isnan(cell(text).value)


def test_a_lone_comma_before_three_digits_is_never_guessed():
    assert (number("1,234", "."), number("1,234", ","), number("0,234", None)) == (1234, 1.234, 0.234)
    with pytest.raises(AmbiguousNumberError):
        number("1,234", None)


@given(st.floats(0.001, 1e6), st.sampled_from([".,", ",.", ". ", ", "]), st.integers(1, 5))
def test_numbers_survive_any_local_spelling(value, marks, places):
    written = f"{value:,.{places}f}".translate(str.maketrans(".,", marks))
    assert number(written, marks[0]) == float(f"{value:.{places}f}")


@given(st.text("0123456789.,<>-+eE %LNppm_()\n²", max_size=12))
def test_no_text_breaks_the_parsers(text):
    parse_header(f"Cu{text}")
    assert cell(text).censor in (None, *Censor)


@given(
    st.floats(0.001, 1e5),
    st.sampled_from([("{}", 0), ("<{}", -1), ("< {}", -1), ("≤{}", -1), ("{}L", -1), (">{}", 1), ("{} G", 1)]),
    st.sampled_from(["", "%", " ppb", "g/t"]),
    st.sampled_from(["{:.4f}", "{:,.3f}", "{:.2E}"]),
)
def test_any_result_reads_back_as_written(value, form, unit, style):
    (template, censor), digits = form, style.format(value)
    unit = unit * template.endswith("}")
    assert cell(template.format(digits) + unit) == (float(digits.replace(",", "")), censor, unit_factor(unit))
