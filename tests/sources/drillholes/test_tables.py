"""What a `drillholes` source makes of its tables, and what its gate catches."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import shapely
from holes import read_files, read_texts
from pyproj import Geod, Transformer

from gossan.errors import InputError

COLLAR = "hole,x,y,z; A,0,0,100"
LENIENT = {"max_quarantined": 1}


@pytest.fixture
def read(tmp_path):
    return partial(read_texts, tmp_path)


def test_every_bad_row_is_quarantined_with_its_reason(read):
    found = read(
        collars="HoleID,East,North,RL,EOH; A-1,0,0,100,50; A-1,0,0,100,50; A-1,900,0,100,50; B,,5,1,9; ,1,1,1,1",
        surveys="HoleID,Depth,Azi,Dip; A-1,0,0,-90; A-1,0,0,-60; A-1,9,0,90; A-1,10,,-60; A-1,20,0,-95; A-1,70,0,-90",
        assays="HoleID,From,To,Cu_pct,Au_ppm; a_1,0,2,0.3,<0.01; A-1,1,3,0.5,; A-1,5,4,1,1; A-11,5,6,1,1; "
        "A-1,49,52,1,1; A-1,6,7,150,2; A-1,?,9,1,1; A-1,,,5,5; A-1,8,9,1,1,1",
        gate=LENIENT,
    )
    expected = {
        "collars.csv": {4: "somewhere else", 5: "coordinate", 6: "no hole"},
        "surveys.csv": {3: "another direction", 4: "points back", 5: "azimuth", 6: "dip", 7: "end of the hole"},
        "assays.csv": {
            3: "overlaps",
            4: "reversed",
            5: "no collar",
            6: "end of",
            7: "whole sample",
            8: "depth",
            10: "more cells",
        },
    }
    assert sorted(each[:2] for each in found.quarantine) == sorted(
        (file, row) for file in expected for row in expected[file]
    )
    assert all(expected[file][row] in reason for file, row, reason in found.quarantine)
    assert found.holes.assays.rows() == [
        ("A-1", 0, 1, 0.005, 3000), ("A-1", 1, 2, 0.005, 3000), ("A-1", 2, 3, None, 5000), ("A-1", 6, 7, 2, None),
    ]  # fmt: skip
    assert found.facts["rows"] == {"read": 20, "left_out": 1, "quarantined": 15, "usable": 4}


def test_a_bad_cell_costs_a_collar_only_that_cell_unless_it_is_a_coordinate(read):
    rows = "A,400000,6700000,\u22122.5,50; B,400100,6700000,(3),-9999; C,6700000,400000,1,9; D,0,0,1,9; ,-,-,-,-"
    found = read(collars=f"hole,x,y,z,depth; {rows}", crs="EPSG:28354", gate=LENIENT)
    assert found.holes.collars["hole", "z", "length"].rows() == [("A", -2.5, 50), ("B", -2.5, 0)]
    assert sorted(row for _, row, _ in found.quarantine) == [3, 4, 5]


def test_a_table_with_nothing_left_fails_its_gate(read):
    assert "none of 1 rows" in read(collars=COLLAR, lithology="hole,from,to,rock; A,0,1,").gate.complaint
    assert "none of 1 rows" in read(collars="hole,x,y; A,,", gate=LENIENT).gate.complaint
    assert read(collars=COLLAR, lithology=("hole,from,to,rock; A,0,1,NR", {"ignore": "NR"})).holes.lithology.is_empty()


def test_collars_from_a_vector_file_and_logs_from_a_spreadsheet(survey):
    survey.vector("collars.gpkg", [shapely.Point(400_000, 6_700_000, 55)], HoleID=["A"])
    pd.DataFrame({"HoleID": ["A"], "From": [0], "To": [1.5], "Lith": [7]}).to_excel(
        survey.folder / "log.xlsx", index=False
    )
    holes = read_files(survey.folder, survey.folder, collars="collars.gpkg", lithology="log.xlsx").holes
    assert (holes.crs, holes.collars.row(0)) == ("EPSG:28354", ("A", 400_000, 6_700_000, 55, 1.5))
    assert holes.lithology.rows() == [("A", 0, 1.5, "7")]


def test_a_small_table_of_orphans_is_not_hidden_by_a_large_sound_one(read):
    assays = "hole,from,to,Cu_ppm; " + "; ".join(f"A,{n},{n + 1},5" for n in range(99))
    gate = read(collars=COLLAR, assays=assays, lithology="hole,from,to,rock; B,0,5,gd").gate
    assert "row 2 of lithology.csv: no collar has this name" in gate.complaint


def test_a_long_sample_for_one_element_may_span_short_ones_for_another(read):
    found = read(collars=COLLAR, assays="hole,from,to,Cu_ppm,Au_ppb; A,0,1,10,; A,1,2,20,; A,0,3,,500")
    assert found.holes.assays.drop("hole").rows() == [(0, 1, 0.5, 10), (1, 2, 0.5, 20), (2, 3, 0.5, None)]
    assert not found.quarantine


def test_repeats_in_a_long_table(read):
    rows = "A,0,1,Cu,>1,%,ICP; A,0,1,Cu,2.5,%,OG; A,1,2,Cu,10,ppm,ICP; A,1,2,Cu,20,ppm,ICP; A,1,2,Cu,<50,ppm,ES; "
    rows += "A,2,3,Cu,7,ppm,XRF; A,2,3,Cu,9,ppm,ICP; A,0,1,FeO,1,%,VOL; A,0,1,Fe2O3,10,%,XRF"
    assays = read(
        collars=COLLAR, assays=(f"hole,from,to,element,value,unit,method; {rows}", {"methods": "ICP"})
    ).holes.assays
    assert assays["Cu"].to_list() == [25_000, 15, 9]
    assert assays["Fe"][0] == pytest.approx(69_943, abs=1)


def test_rock_is_as_written_and_a_void_cuts_into_it(read):
    rows = "A,0,10, Gd ; A,4,5,void; A,10,12,; A,12,14,bx; A,12,14,gd; A,13.995,20,X"
    found = read(collars=COLLAR, lithology=(f"hole,from,to,rock; {rows}", {"ignore": "Void"}), gate=LENIENT)
    assert found.holes.lithology.drop("hole").rows() == [
        (0, 4, "Gd"), (5, 10, "Gd"), (12, 13.995, "bx"), (13.995, 14, "bx"), (14, 20, "X"),
    ]  # fmt: skip
    assert sorted(row for _, row, _ in found.quarantine) == [2, 6]
    assert found.holes.collars["length"].to_list() == [20]


def test_codes_that_look_like_coordinates_are_not_a_header(read):
    found = read(collars=COLLAR, lithology="hole,from,to,rock,logged; A,0,5,gd,N; A,5,9,X,Y")
    assert found.holes.lithology["rock"].to_list() == ["gd", "X"]


@pytest.mark.parametrize(
    ("dips", "stated"),
    [((-90, -30, 30), None), ((90, 30, -30), None), ((0, 60, 120), "from_vertical")],
)
def test_either_sign_of_dip_with_an_upward_hole(read, dips, stated):
    surveys = "hole,depth,azimuth,dip; " + "; ".join(
        f"{hole},0,90,{dip}" for hole, dip in zip("ABC", dips, strict=True)
    )
    holes = read(collars="hole,x,y,z; A,0,0,0; B,0,0,0; C,0,0,0", surveys=(surveys, {"dips": stated})).holes
    np.testing.assert_allclose(
        holes.locate(list("ABC"), [10] * 3), [[0, 0, -10], [8.66, 0, -5], [8.66, 0, 5]], atol=1e-3
    )


def test_files_that_disagree_on_the_sign_of_dip(tmp_path):
    (tmp_path / "a.csv").write_text("hole,x,y,azimuth,dip\nA,0,0,0,-90\nB,0,0,0,-90\n")
    (tmp_path / "b.csv").write_text("hole,x,y,azimuth,dip\nC,0,0,0,90\n")
    with pytest.raises(InputError, match="some files whose dips are positive"):
        read_files(tmp_path, tmp_path, crs="local", collars="?.csv")
    holes = read_files(tmp_path, tmp_path, crs="local", collars={"path": "?.csv", "dips": "always_down"}).holes
    assert holes.locate(list("ABC"), [5] * 3)[:, 2].tolist() == [-5] * 3


def drilled(*holes):
    return "hole,x,y,z,azimuth,dip; " + "; ".join(f"H{n},{x},0,{z},0,{dip}" for n, (x, z, dip) in enumerate(holes))


def test_a_hole_rises_steeply_only_from_underground(read):
    others = [(100 * n, 300, -60) for n in range(5)]
    with pytest.raises(InputError, match="H5 would rise steeply"):
        read(collars=drilled(*others, (150, 300, 60)))
    assert read(collars=drilled(*others, (150, 100, 90))).holes.locate(["H5"], [10])[0, 2] == 110


def test_fans_that_are_mostly_positive_could_go_either_way(read):
    fan = [80, 60, 45, 20, -10, -60]
    with pytest.raises(InputError, match="fans of holes"):
        read(collars=drilled(*((0, 0, dip) for dip in fan)))
    holes = read(collars=drilled(*((0, 0, -dip) for dip in fan))).holes
    assert holes.locate(["H0", "H5"], [1, 1])[:, 2] == pytest.approx([-0.985, 0.866], abs=1e-3)


def test_soluble_copper_is_not_averaged_with_the_total(read):
    assays = "hole,from,to,Cu_sol_pct,CuT_pct,Cu_CN_pct; A,0,1,0.1,1,0.2; A,1,2,0.3,,"
    assert read(collars="hole,x,y; A,0,0", assays=assays).holes.assays["Cu"].to_list() == [10_000]


@pytest.mark.parametrize(
    ("table", "settings"),
    [("lithology", {"ignore": "NR, Void"}), ("assays", {"elements": "Cu, Au"}), ("assays", {"units": {"Auu": "ppb"}})],
)
def test_a_mistyped_list_is_not_passed_over(read, table, settings):
    with pytest.raises(InputError, match=r"like .*\["):
        read(collars="hole,x,y; A,0,0", **{table: ("hole,from,to,rock,Cu_ppm; A,0,1,NR,5", settings)})


def test_an_attribute_called_na_is_sodium(read, tmp_path):
    (tmp_path / "more.csv").write_text("dhgeochemistryid,attributecolumn,attributevalue,units\n1,Na,40,ppm\n")
    assays = "id,hole,from,to; 1,A,0,1", {"attributes": {"path": "more.csv"}}
    assert read(collars="hole,x,y; A,0,0", assays=assays).holes.assays["Na"].to_list() == [40]


def test_what_is_missing_comes_from_the_collar_or_its_neighbour(read):
    found = read(
        collars="hole,x,y,z,azimuth,dip; A,0,0,50,180,-30; B,10,0,-9999,,; C,900,0,70,0,-90",
        surveys="hole,depth,azimuth,dip; C,50,90,-30",
    )
    expected = [[0, -8.66, 45], [10, 0, 40], [908.66, 0, 65]]
    np.testing.assert_allclose(found.holes.locate(list("ABC"), [10] * 3), expected, atol=1e-3)
    assert {"elevations", "directions"} <= {label for label, _ in found.facts["notes"]}


@pytest.mark.parametrize(
    "settings",
    [
        {"collars": "hole,x,y,z; A,1000,0,100", "lithology": "hole,from,to,rock; A,10,20,gd", "lengths": "feet"},
        {"collars": "hole,x,y,RL (m); A,304.8,0,30.48", "lithology": "hole,From_ft,ToFt,rock; A,10,20,gd"},
        {"collars": "hole,x,y,z; A,304.8,0,30.48", "lithology": "hole,FROMCM,To (cm),rock; -,-,-,-; A,304.8,609.6,gd"},
        {"collars": "hole,x,y,z; A,304.8,0,30.48", "lithology": "hole,from,to,rock; ,ft,ft,; A,10,20,gd"},
    ],
)
def test_feet(read, settings):
    holes = read(**settings).holes
    assert holes.collars.row(0)[1:] == pytest.approx((304.8, 0, 30.48, 6.096))
    assert holes.lithology.rows() == [("A", 3.048, 6.096, "gd")]


@pytest.mark.parametrize(
    ("crs", "places", "north"),
    [
        ("EPSG:4283", [(119.9, -32)], None),
        ("EPSG:4283", [(115, -22), (133, -25), (150, -36)], None),
        ("EPSG:4326", [(179.9, -17), (-179.9, -17)], None),
        ("EPSG:3857", [(20, 67)], None),
        ("EPSG:2223", [(-110.5, 32.7)], "geographic"),
    ],
)
def test_collars_are_projected_and_their_holes_keep_their_bearing(read, crs, places, north):
    xy = Transformer.from_crs(4326, crs, always_xy=True).transform(*np.transpose(places))
    rows = "; ".join(f"H{n},{x},{y},0,60,-60" for n, (x, y) in enumerate(np.transpose(xy)))
    holes = read(collars=f"hole,x,y,z,azimuth,dip; {rows}", crs=crs, lengths="m", north=north).holes
    ends = holes.locate(holes.collars["hole"], [1000] * len(places))[:, :2]
    ends = Transformer.from_crs(holes.crs, 4326, always_xy=True).transform(*ends.T)
    bearing, _, distance = Geod(ellps="WGS84").inv(*np.transpose(places), *ends)
    np.testing.assert_allclose(bearing, 60, atol=0.3)
    np.testing.assert_allclose(distance, 500, rtol=0.03)


def test_azimuths_from_grid_north_with_collars_in_degrees(read):
    holes = read(collars="hole,lon,lat,z,azimuth,dip; A,119.9,-32,0,0,-60", crs="EPSG:4283", north="grid").holes
    assert holes.crs == "EPSG:28350"
    assert holes.locate(["A"], [1000])[0, 0] == pytest.approx(holes.collars["x"][0], abs=0.1)


@pytest.mark.parametrize(
    ("header", "settings", "true_bearing"),
    [
        ("Azimuth", {}, 58.5),  # at 2 degrees west of its zone's meridian
        ("Azimuth_UTM", {"north": "magnetic"}, 58.5),
        ("Azimuth_TRUE", {}, 60),
        ("Azimuth_MAG", {"declination": -5}, 55),
        ("Azimuth_MAG", {"surveyed": 2020}, 76),  # Vancouver Island's declination was about 16 degrees east
        ("Azimuth", {"surveyed": 2020, "north": "magnetic"}, 76),
    ],
)
@pytest.mark.parametrize("table", ["collars", "surveys"])
def test_an_azimuth_is_from_the_north_that_is_stated(read, table, header, settings, true_bearing):
    start = -125, 49.25
    x, y = Transformer.from_crs(4326, 32610, always_xy=True).transform(*start)
    tables = {"collars": f"hole,x,y,z; A,{x},{y},0", "surveys": f"hole,depth,{header},dip; A,0,60,-60"}
    if table == "collars":
        tables = {"collars": f"hole,x,y,z,{header},dip; A,{x},{y},0,60,-60"}
    end = read(**tables, crs="EPSG:32610", **settings).holes.locate(["A"], [1000])[0, :2]
    end = Transformer.from_crs(32610, 4326, always_xy=True).transform(*end)
    assert Geod(ellps="WGS84").inv(*start, *end)[0] == pytest.approx(true_bearing, abs=0.5)


def test_magnetic_azimuths_on_a_local_grid_need_a_declination(read):
    collars = "hole,x,y,z,Mag Azimuth,dip; A,0,0,0,60,-60"
    with pytest.raises(InputError, match="Add 'declination'"):
        read(collars=collars)
    end = read(collars=collars, declination=30).holes.locate(["A"], [100])[0]
    assert end == pytest.approx([50, 0, -86.6], abs=0.01)


def test_holes_that_a_filter_leaves_out_have_no_orphans(read):
    found = read(
        collars=("hole,x,y,z,type; A,0,0,0,DD; B,1,1,1,RC", {"where": {"type": "DD"}}),
        lithology="hole,from,to,rock; A,0,1,gd; B,0,1,gd",
    )
    assert (found.holes.lithology["hole"].to_list(), found.quarantine) == (["A"], [])


def test_names_match_only_when_there_is_no_doubt(read):
    rows = "1,DD-1,0,0; 2,DD1,0,0; 3,RC-08-39,0,0; 4,007,0,0; 5,Twin,0,0; 6,Twin,900,0"
    found = read(collars=f"CollarID,HoleId,x,y; {rows}", lithology="CollarId,from,to,rock; 6.0,0,1,gd")
    asked = ["DD1", "dd 1", "rc0839", "7", "Twin", "3", "other"]
    assert found.holes.match(asked) == ["DD1", None, "RC-08-39", "007", None, "RC-08-39", None]
    assert found.holes.lithology["hole"].to_list() == ["Twin (6)"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"crs": None}, "crs: local"),
        ({"crs": "EPSG:28354", "collars": "hole,x,y; A,140.1,-30.2"}, "look like degrees"),
        ({"crs": "EPSG:2223"}, "lengths: ft"),
        ({"collars": "label,x,y; A,1,2"}, "columns: {hole: NAME}"),
        ({"lithology": "hole,from,to,colour; A,0,1,red"}, "as 'column'"),
        ({"assays": "hole,from,to,Cu; A,0,1,5"}, "states no unit for Cu"),
        ({"surveys": "hole,depth,azimuth,dip; A,0,0,2"}, "from the vertical"),
        ({"collars": "hole,x,y,azimuth,dip; A,0,0,0,60; B,0,0,0,-60"}, "which way is down"),
        (
            {"collars": "hole,x,y,depth; A,0,0,90", "lithology": "hole,from_ft,to_ft,rock; A,0,1,gd"},
            "no unit for 'depth'",
        ),
    ],
)
def test_what_cannot_be_told_is_refused_with_a_remedy(read, settings, said):
    with pytest.raises(InputError, match=said):
        read(**{"collars": COLLAR} | settings)
