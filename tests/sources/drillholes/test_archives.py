"""Drillholes as surveys publish them."""

import numpy as np
import polars as pl
import pytest
from holes import read_files, read_texts
from support import SHARED, needs_real_data

DATA = SHARED / "data"


def template(form, names, units, *rows, zone=54):
    head = [f"H0202\tTemplate_format\t{form}", "H0501\tGeodetic_datum\tGDA94", f"H0531\tProjection_zone\t{zone}"]
    records = [f"H1000,{names}", f"H1001,{units}", *(f"D,{row}" for row in rows), "EOF"]
    return "\n".join([*head, *(record.replace(",", "\t") for record in records)])


def test_the_australian_reporting_templates(tmp_path):
    collars = (
        "Hole_id,Easting_MGA,Northing_MGA,Elevation,Total Hole Depth,Drill_code,Dip,Azimuth_mag",
        ",metres,metres,metres,metres",
    )
    files = {
        "SL4_a": template("SL4", *collars, "KP1,392200,6589600,320,200,DD,-60,270"),
        "SL4_b": template("SL4", *collars, "KP2,780000,6589600,300,90,RC,-90,0", zone=53),
        "DS4": template("DS4", "Hole_id,Surveyed_Depth,Azimuth_MAG,Dip", ",metres,degrees,degrees", "KP1,0,270,-60"),
        "DL4": template("DL4", "Hole_id,Depth_from,Depth_to,Rock1,Rock2", ",feet,feet", "KP2,0,100,Gbr,gns"),
        "DG4": template(
            "DG4", "Hole_id,Sample_id,From,To,Au,Au,Cu", ",,m,m,ppb,ppm,%", "KP1,S1,0,1,8,,1", "KP1,S2,1,2,,2,-0.01"
        ),
    }
    for name, text in files.items():
        (tmp_path / f"{name}.txt").write_text(text)
    holes = read_files(
        tmp_path, tmp_path, collars="SL4*", surveys="DS4.txt", lithology="DL4.txt", assays="DG4.txt", crs=None
    ).holes
    assert holes.crs in ("EPSG:28353", "EPSG:28354")
    assert np.hypot(*np.diff(holes.collars["x", "y"].to_numpy(), axis=0)[0]) == pytest.approx(185_000, rel=0.02)
    assert holes.locate(["KP1"], [100])[0, 2] == pytest.approx(320 - 86.6, abs=0.01)
    assert holes.assays.rows() == [("KP1", 0, 1, 0.008, 10_000), ("KP1", 1, 2, 2, 50)]
    assert holes.lithology.rows() == [("KP2", 0, 30.48, "Gbr")]


def test_sarig_has_long_assays_and_directions_at_the_collar(tmp_path):
    holes = read_texts(
        tmp_path,
        collars="DRILLHOLE_NO,DH_NAME,MAX_DRILLED_DEPTH,EASTING_GDA2020,ZONE_GDA2020,LONGITUDE_GDA2020,LATITUDE_GDA2020,"
        "ELEVATION_M,INCLINATION,AZIMUTH; 280146,BH27,400,500000,53,135,-30,120,-30,90",
        assays="SAMPLE_NO,DRILLHOLE_NUMBER,DH_DEPTH_FROM,DH_DEPTH_TO,LONGITUDE_GDA2020,LATITUDE_GDA2020,CHEM_CODE,VALUE,"
        "UNIT,CHEM_METHOD_CODE; 1,280146,322,323,135,-30,Au,<10,ppb,FA; 1,280146,322,323,135,-30,Cu,0.2,%,IC; "
        "2,,,,136,-31,Cu,9,ppm,IC; 3,280146,50,,135,-30,Cu,9,ppm,IC; 1,280146,322,323,135,-30,U,80,cps,G",
        crs=None,
    ).holes
    assert (holes.crs, holes.match(["bh 27"])) == ("EPSG:7853", ["280146"])
    assert holes.assays.rows() == [("280146", 322, 323, 0.005, 2000)]
    assert holes.locate(["280146"], [100])[0, [0, 2]] == pytest.approx([500_086.6, 70], abs=0.01)


def test_wamex_keeps_columns_as_attributes(tmp_path):
    more = {
        "collars": "id,collarid,attributecolumn,attributevalue\n1,7,RL,350\n2,8,Elevation,360\n3,8,RL,1000",
        "assays": "id,dhgeochemistryid,attributecolumn,attributevalue,units\n1,70,Cu,0.5,pct\n2,71,Cu,12,ppm",
        "lithology": "id,dhgeologyid,attributecolumn,attributevalue\n1,70,Lith1,Sif\n2,71,Lithology 1,Md",
    }
    intervals = "id,collarid,fromdepth,todepth,units; 70,7,0,1,NULL; 71,8,0,10,ft"
    tables = {
        "collars": "id,holeid,anumber,longitude,latitude; 7,A,1,117,-29; 8,B,1,117.1,-29",
        "assays": intervals,
        "lithology": intervals,
    }
    for name, text in more.items():
        (tmp_path / f"{name}attr.csv").write_text(text)
    tables = {name: (text, {"attributes": {"path": f"{name}attr.csv"}}) for name, text in tables.items()}
    holes = read_texts(tmp_path, crs="EPSG:4283", **tables).holes
    assert holes.collars["z"].to_list() == [350, 360]
    assert holes.lithology.rows() == [("A", 0, 1, "Sif"), ("B", 0, 3.048, "Md")]
    assert holes.assays["Cu"].to_list() == [5000, 12]


@needs_real_data
def test_copper_creek(tmp_path):
    tables = {"collars": "collar.csv", "surveys": "survey.csv", "assays": "assay.csv", "lithology": "lithology.csv"}
    found = read_files(tmp_path, DATA / "dh-copper-creek", crs="EPSG:32612", **tables)
    holes = found.holes
    assert (len(holes.collars), holes.elements, holes.lithology["hole"].n_unique()) == (
        545,
        ["Ag", "Au", "Cu", "Mo"],
        440,
    )
    assert (holes.locate(holes.collars["hole"], np.ones(545))[:, 2] > holes.collars["z"].to_numpy()).sum() == 28
    assert {reason.split()[0] for _, _, reason in found.quarantine} == {"overlaps"}
    for table in (holes.assays, holes.lithology):
        assert table.filter(pl.col("depth_from") < pl.col("depth_to").shift().over("hole")).is_empty()


@needs_real_data
def test_wolf_pass(tmp_path):
    tables = {"collars": "*collar.csv", "surveys": "*survey.csv", "assays": "*assay.csv", "lithology": "*lith.csv"}
    found = read_files(tmp_path, DATA / "dh-wolfpass", crs="local", **tables)
    assert found.holes.assays.row(0) == ("WP001", 0, 2, 1.75, 8600)
    assert found.holes.locate(["WP001"], [100])[0] == pytest.approx([445_262.49, 494_110.03, 2981.15], abs=0.01)
    assert not found.quarantine


@needs_real_data
def test_gswa_and_sarig_exports(tmp_path):
    holes = read_files(
        tmp_path, DATA / "dh-gswa", crs="EPSG:4283", collars="*collars.csv", lithology="*geology.csv"
    ).holes
    assert (holes.crs, len(holes.collars), len(holes.lithology)) == ("EPSG:28350", 4685, 5637)
    holes = read_files(tmp_path, DATA / "geochem-sarig", collars="make*", assays="make*").holes
    assert holes.collars.row(0)[:3] == (
        "123456",
        pytest.approx(425_517.45, abs=0.01),
        pytest.approx(6_641_459.29, abs=0.01),
    )
    assert holes.assays.filter(hole="123456")["Fe"].to_list() == [82_500]


@needs_real_data
def test_wamex_agrees_with_its_flattened_export(tmp_path):
    folder, names = DATA / "dh-wamex-dh2loop", {"collars": "collar", "surveys": "dhsurvey", "lithology": "dhgeology"}
    tables = {key: {"path": f"{name}.csv", "attributes": {"path": f"{name}attr.csv"}} for key, name in names.items()}
    native = read_files(tmp_path, folder, crs="EPSG:4283", north="grid", **tables).holes
    tables = {
        "collars": "DB_Collar_Export.csv",
        "surveys": "DB_Survey_Export.csv",
        "lithology": "DB_Lithology_Export.csv",
    }
    flat = read_files(tmp_path, folder, crs="EPSG:28350", **tables).holes
    assert (len(native.collars), len(flat.collars), len(native.lithology)) == (133, 132, 4981)
    # Only at the collars, since the export has many inclined stations as vertical.
    tops = flat.collars["hole"], np.zeros(132)
    np.testing.assert_allclose(native.locate(*tops)[:, :2], flat.locate(*tops)[:, :2], atol=0.01)
    assert np.diff(native.locate(native.match(["1233228"] * 2), [139.5, 140.5])[:, 2]) == pytest.approx(
        -0.7925, abs=1e-3
    )
