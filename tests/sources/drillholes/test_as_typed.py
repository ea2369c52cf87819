"""Drillhole tables as people and instruments write them: the right value, or a question."""

from functools import partial

import numpy as np
import pytest
from holes import read_files, read_texts
from pyproj import Transformer

from gossan.config.jobs import BlockModel
from gossan.errors import InputError
from gossan.jobs.block_models.sampling import _densities

COLLAR = "hole,x,y,z; A,0,0,100"
VANCOUVER = "{:.0f},{:.0f}".format(*Transformer.from_crs(4326, 32610).transform(49.25, -123))
LOG = (
    "~V\nVERS. 2.0 :\nWRAP. {wrap} :\n~W\nNULL. -999.25 :\nWELL. A :\n~C\nDEPT.{unit} :\nU.PPM :\nSN.OHMM :\n~A\n{rows}"
)


@pytest.fixture
def read(tmp_path):
    return partial(read_texts, tmp_path)


@pytest.mark.parametrize(
    ("collars", "suspect", "z"),
    [
        ("hole,x,y,Korkeus; A,0,0,410; B,9,9,612", "Korkeus", ["Korkeus"]),
        ("hole,x,y,RL,DEM_RL; A,0,0,410,300; B,9,9,,612", "DEM_RL", ["RL", "DEM_RL"]),
        ("hole,x,y,RL,GPS; A,0,0,410,413; B,9,9,-9999,612", "GPS", ["RL", "GPS"]),
        ("hole,x,y,z,Topo; A,0,0,0,410; B,9,9,0,612", "Topo", ["Topo"]),
    ],
)
def test_no_elevation_is_guessed_while_an_unread_column_may_hold_it(read, collars, suspect, z):
    with pytest.raises(InputError, match=f"may be theirs in {suspect}"):
        read(collars=collars)
    assert read(collars=(collars, {"columns": {"z": z}})).holes.collars["z"].to_list() == [410, 612]
    assert read(collars=(collars, {"guess_elevations": True})).holes.collars["z"].n_unique() == 1


@pytest.mark.parametrize(
    ("dip", "azimuth", "suspects"),
    [("Kaade", "Suunta", "Kaade.*Suunta"), ("Dip", "Suunta", "Suunta"), ("Planned dip", "Azimuth", "Planned dip")],
)
def test_no_hole_is_taken_as_vertical_while_an_unread_column_may_hold_its_direction(read, dip, azimuth, suspects):
    collars = f"hole,x,y,z,{dip},{azimuth}; A,0,0,100,-60,270; B,90,90,100,-55,45"
    lenient = {"gate": {"max_quarantined": 1}}
    with pytest.raises(InputError, match=f"dips or azimuths in .*{suspects}"):
        read(collars=collars, **lenient)
    named = read(collars=(collars, {"columns": {"dip": dip, "azimuth": azimuth}}))
    np.testing.assert_allclose(named.holes.locate(["A"], [10]), [[-5, 0, 91.34]], atol=0.01)
    surveyed = read(collars=collars, surveys="hole,depth,azimuth,dip; A,0,270,-60; B,0,45,-55")
    np.testing.assert_allclose(surveyed.holes.locate(["A"], [10]), [[-5, 0, 91.34]], atol=0.01)


def test_holes_are_vertical_where_no_column_could_say_otherwise_or_the_user_says_so(read):
    plain = "hole,x,y,z,Kaade,Rig,Zone,Cost; A,0,0,100,-90,2,53,8000; B,9,9,100,-90,3,53,120"
    for collars in (plain, ("hole,x,y,z,Casing; A,0,0,100,60", {"guess_directions": True})):
        np.testing.assert_allclose(read(collars=collars).holes.locate(["A"], [10]), [[0, 0, 90]], atol=1e-6)


def test_columns_that_are_plainly_no_elevation_are_listed_and_raise_no_question(read):
    found = read(
        collars="hole,x,y,ASL metres,Zone,Rig,Note; A,0,0,410,53,2,ok; B,9,9,,53,3,",
        surveys="hole,depth,azimuth,dip,Tool; A,0,0,-90,gyro; C,0,0,-90,",
        lithology=("hole,from,to,rock,Colour,Logger; A,0,1,gd,red,X; A,1,2,gd,red,Y", {"where": {"Logger": "X"}}),
        gate={"max_quarantined": 1},
    )
    assert found.holes.collars["z"].to_list() == [410, 410]
    assert [file["unused"] for file in found.facts["files"]] == [["Zone", "Rig", "Note"], ["Tool"], ["Colour"]]
    counts = {table: list(states.values()) for table, states in found.facts["tables"].items()}
    assert counts == {"collars": [2, 0, 0, 2], "surveys": [2, 0, 1, 1], "lithology": [2, 1, 0, 1]}


@pytest.mark.parametrize(("header", "cell"), [("RL", "c 410"), ("Dip", "60-")])
def test_a_column_that_cannot_be_read_does_not_give_a_vertical_hole_at_0_m(read, header, cell):
    with pytest.raises(InputError, match=f"in {header}, such as '{cell}'"):
        read(collars=f"hole,x,y,{header}; A,0,0,{cell}")


def test_rounding_makes_no_angle_or_depth_impossible(read):
    found = read(
        collars="hole,x,y,z,azimuth,dip; A,0,0,0,,; B,0,0,0,360.00002,-60; C,0,0,0,,-90.000002",
        surveys="hole,depth,azimuth,dip; A,-1e-7,360.00002,90.000003; A,30,0,90.004",
        lithology="hole,from,to,rock; A,-0.000001,1,gd",
    )
    assert (found.quarantine, found.holes.lithology.rows()) == ([], [("A", 0, 1, "gd")])
    expected = [[0, 0, -10], [0, 5, -8.66], [0, 0, -10]]
    np.testing.assert_allclose(found.holes.locate(list("ABC"), [10] * 3), expected, atol=1e-3)


def test_an_inclined_collar_with_no_azimuth_is_not_passed_as_vertical(read):
    assert "the azimuth is missing" in read(collars="hole,x,y,z,Zone,dip; A,0,0,9,45,-60").gate.complaint


def bearings(holes):
    east, north, _ = (
        holes.locate(holes.collars["hole"], [100] * len(holes.collars)) - holes.collars["x", "y", "z"].to_numpy()
    ).T
    return np.degrees(np.arctan2(east, north))


@pytest.mark.parametrize("day", ["1965-07-03", "25/7/1965", "7/25/65", "03-Jul-65", "19650703", "1965.0", "23926"])
def test_a_magnetic_azimuth_is_corrected_for_its_own_date(read, day):
    """Vancouver's declination fell from about 23 degrees east in 1965 to 16 in 2020."""
    collars = f"hole,x,y,z,Date Completed; A,{VANCOUVER},0,{day}; B,{VANCOUVER},0,{day}"
    surveys = "hole,depth,Azimuth_mag,dip,Survey date; A,0,0,-60,; B,0,0,-60,2020-05-01T10:00:00Z"
    assert bearings(read(collars=collars, surveys=surveys, crs="EPSG:32610").holes) == pytest.approx([23, 16], abs=0.5)


def test_a_hole_with_no_date_is_asked_for_one_only_where_it_matters(read):
    collars = f"hole,x,y,z,Azimuth_mag,dip,date; A,{VANCOUVER},0,0,-60,1900-01-01; B,{VANCOUVER},0,0,-60,1965"
    with pytest.raises(InputError, match="no date in A, where"):
        read(collars=collars, crs="EPSG:32610")
    assert bearings(read(collars=collars, crs="EPSG:32610", surveyed=2020).holes) == pytest.approx([16, 23], abs=0.5)
    assert read(collars=collars.replace("-60", "-88"), crs="EPSG:32610").gate.passed


@pytest.mark.parametrize(
    ("wrap", "unit", "rows", "metres"),
    [
        ("NO", "M", "1 3.2 9\n2 -999.25 9\n3 4 9\n", 1),
        ("YES", "F", "3\n4 9\n2\n-999.25 9\n1\n3.2 9\n", 0.3048),
    ],
)
def test_a_las_log_gives_assays(read, tmp_path, wrap, unit, rows, metres):
    (tmp_path / "collars.csv").write_text("hole,x,y,z\nA,0,0,0")
    (tmp_path / "a.LAS").write_text(LOG.format(wrap=wrap, unit=unit, rows=rows))
    assays = read_files(tmp_path, tmp_path, crs="local", collars="collars.csv", assays="a.LAS").holes.assays
    assert assays.columns[3:] == ["U"]
    np.testing.assert_allclose(assays.drop("hole"), np.array([[0.5, 1.5, 3.2], [2.5, 3.5, 4]]) * [metres, metres, 1])


@pytest.mark.parametrize("text", ["", "LASF\0\0", "a,b\n1,2", LOG.format(wrap="NO", unit="S", rows="1 2 3\n2 2 3\n")])
def test_a_file_that_is_no_las_log_by_depth_is_refused(tmp_path, text):
    (tmp_path / "a.las").write_text(text)
    with pytest.raises(InputError, match=r"LAS 2\.0"):
        read_files(tmp_path, tmp_path, crs="local", collars="a.las")


def test_spellings_of_a_rock_or_a_hole_are_one(read):
    codes = ["Granite", "GRANITE", "Granite.", "Gran\u200bite\x1a", "Gr\u00e8s", "Gre\u0300s", "void.", "."]
    log = "hole,from,to,rock; " + "; ".join(f"a.,{n},{n + 1},{code}" for n, code in enumerate(codes))
    holes = read(collars=f"{COLLAR}; a,1,1,", lithology=(log, {"ignore": "Void"})).holes
    assert holes.lithology["rock"].to_list() == ["Granite"] * 4 + ["Gr\u00e8s"] * 2
    assert holes.collars["hole"].to_list() == ["A"]
    apart = read(collars=COLLAR, lithology=(log, {"match_case": True})).holes
    assert apart.lithology["rock"][:3].to_list() == ["Granite", "GRANITE", "Granite"]


def test_a_density_finds_its_rock_in_any_spelling():
    def densities(rocks, **density):
        return _densities(BlockModel(drillholes="holes", size=1, density=density), rocks, "job", {}).tolist()

    assert densities(["GRANITE", "Sand"], granite=2.6, other=2) == [2.6, 2]
    assert densities(["SIF", "Sif"], Sif=3, SIF=4) == [4, 3]
    with pytest.raises(InputError, match="match_case"):
        densities(["Sif"], Sif=3, SIF=4)
