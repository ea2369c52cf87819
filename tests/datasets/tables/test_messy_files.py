"""Files as people type, save and damage them: the right values, or a message."""

from contextlib import suppress

import numpy as np
import pytest
import shapely
from damage import DAMAGE, damaged
from holes import drill
from hypothesis import given
from hypothesis import strategies as st
from support import Survey, centres, quarantine

from gossan.config.files import Rows
from gossan.datasets.tables import ROW, open_table
from gossan.errors import InputError

NUMBERS = st.lists(st.lists(st.integers(-99_999, 999_999), min_size=3, max_size=3), min_size=1, max_size=6)


def rows(file):
    table = open_table(file, Rows(path=file.name))
    return table, [row for batch in table.batches(table.headers) for row in batch.select(ROW, *table.headers).rows()]


@pytest.mark.parametrize("notes", [['"6 inch', "dry", "dry"], ['"6 inch', "dry", '"wet'], ["dry", '"', '"']])
@pytest.mark.parametrize("form", ["{x},{y},{note}", "{note},{x},{y}", "{x};{note};{y}"])
def test_a_stray_quote_never_swallows_rows(write, notes, form):
    lines = [form.format(x="x", y="y", note="note"), *(form.format(x=1.5, y=2, note=each) for each in ["a", *notes])]
    with pytest.raises(InputError, match=r"quote in row [34]"):
        rows(write(csv="\n".join(lines) + "\n"))


def test_a_cell_may_still_run_over_lines(write):
    note = "granite, pink, 5 mm grains,\nwith quartz, feldspar, mica"
    assert rows(write(csv=f'x,y,note\n1,2,"{note}"\n3,4,6" core\n'))[1] == [
        (2, "1", "2", note),
        (3, "3", "4", '6" core'),
    ]


def gdf2(numbers, width=9, gap=""):
    dfn = "DEFN ST=RECD,RT=COMM;RT:A4;COMMENTS:A76\nDEFN 1 ST=RECD,RT=;LINE:A4\n"
    dfn += f"DEFN 2 ST=RECD,RT=;MAG:F{width}.2:UNIT=nT,NULL=-999.99\nDEFN 3 ST=RECD,RT=;EM:2F{width}.2;END DEFN\n"
    records = [gap.join(["L100", *(f"{n / 100:{0 if gap else width}.2f}" for n in row)]) for row in numbers]
    return {"dfn": dfn, "dat": "\n".join(["COMM by air", *records, ""])}


@given(NUMBERS, st.integers(7, 14), st.sampled_from(["", " ", "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_any_gdf2_package_reads_back(write, numbers, width, gap, ending):
    texts = {suffix: text.replace("\n", ending) for suffix, text in gdf2(numbers, width, gap).items()}
    expected = [[None if (n, at) == (-99_999, 0) else f"{n / 100:.2f}" for at, n in enumerate(row)] for row in numbers]
    assert [list(row[2:]) for row in rows(write(**texts))[1]] == expected


@given(NUMBERS, st.floats(0, 1))
def test_a_cut_gdf2_record_gives_no_wrong_number(write, numbers, where):
    texts = gdf2([[1, 2, 3], *numbers])
    first = texts["dat"].index("0.03\n") + 5
    whole = rows(write(**texts))[1]
    cut = rows(write(**texts | {"dat": texts["dat"][: first + int(where * (len(texts["dat"]) - first))]}))[1]
    assert cut[:-1] == whole[: len(cut) - 1]
    assert cut[-1][2:] in (whole[len(cut) - 1][2:], (None, None, None))


def test_a_spaced_record_of_the_stated_length_is_not_cut_by_width(write):
    found = rows(write(**gdf2([[1, 2, 3], [1234, 12_345_678, 123_456], [1, 2, 3]], width=8, gap=" ")))[1]
    assert found[1][2:] == ("12.34", "123456.78", "1234.56")


@given(NUMBERS, st.sampled_from(["dfn", "dat"]), DAMAGE)
def test_a_damaged_gdf2_package_is_read_or_refused(write, numbers, part, damage):
    texts = gdf2(numbers)
    with suppress(InputError):
        assert rows(write(**texts | {part: damaged(texts[part], damage)}))[0].headers


def template(numbers, zone=54, padding=""):
    head = [f"H0203\tNumber_of_data_records\t{len(numbers)}", "H0501\tGeodetic_datum\tGDA94"]
    head += [f"H0531\tProjection_zone\t{zone}", "H1000\tEasting\tNorthing\tCu", "H1001\tmetres\tmetres\tppm"]
    return f"{padding}\n".join([*head, *("\t".join(["D", *map(str, row)]) for row in numbers), "EOF"])


@given(NUMBERS, st.integers(48, 58), st.sampled_from(["", "\r", "\t\t"]), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_any_reporting_template_reads_back(write, numbers, zone, padding, encoding):
    table, found = rows(write(encoding, txt=template(numbers, zone, padding)))
    assert [list(map(int, row[2:5])) for row in found] == numbers
    assert (table.crs, table.notes[table.column("Cu")]) == (f"EPSG:283{zone}", "ppm")


@given(NUMBERS, st.floats(0, 1))
def test_a_template_that_has_lost_records_is_refused(write, numbers, where):
    text = template([[1, 2, 3], *numbers])
    first, last = text.index("\nD") + 2, text.rindex("\nD")
    with pytest.raises(InputError, match="with no EOF"):
        rows(write(txt=text[: first + int(where * (last - first))]))


@given(NUMBERS, DAMAGE)
def test_a_damaged_template_is_read_or_refused(write, numbers, damage):
    with suppress(InputError):
        assert rows(write(txt=damaged(template(numbers), damage)))[0].headers


def test_names_that_look_like_patterns_stay_names(tmp_path):
    survey = Survey(tmp_path / "it's [2024] {a} #1 *%20")
    drill(survey, np.array([[5, 5], [40, 50], [60, 20]]), ["7", "<b>", "9"])
    survey.sources["holes"]["gate"] = {"max_quarantined": 0.5}
    survey.text("[a].csv", "hole,depth,Talc_SWIR\n../H0,1,0.5\n^H.*$,1,0.2\nH0,-1,0.2\n")
    survey.sources["scans"] = {"kind": "core_scans", "path": "[a].csv", "gate": {"max_quarantined": 0.5}}
    survey.vector("f.gpkg", [shapely.box(*centres(9, 1), *centres(1, 9))], unit=["../x"])
    survey.sources["map"] = {"kind": "polygons", "path": "f.gpkg", "column": "unit"}
    survey.sources["found"]["core_grades"] = "core"
    survey.settings["core_grades"] = {"core": {"drillholes": "holes", "core_scans": "scans"}}
    survey.sources["twice"] = {"kind": "expression", "formula": "2 * hope"}
    survey.sources["hope"] = {"kind": "expression", "formula": "found_Cu_predicted_surrounding + found_Cu"}
    said = survey.cli("check").output
    assert said.count("It reads found_Cu_predicted_surrounding, which only a run") == 2, said
    del survey.sources["twice"], survey.sources["hope"], survey.sources["found"], survey.settings["core_grades"]
    assert sorted(quarantine(survey.run())["value"]) == ["-1", "<b>"]
