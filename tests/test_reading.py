"""Reading archives without a project."""

import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from rasterio import Affine
from support import CRS, PLACED, TRANSFORM, field

import gossan


def test_a_zipped_raster_has_its_crs_and_gaps_and_can_be_saved(survey):
    values = np.where(field(2) > 1.5, np.nan, field(1))
    survey.raster("tmi.tif", np.nan_to_num(values, nan=-99999))
    with zipfile.ZipFile(survey.folder / "a.zip", "w") as archive:
        archive.write(survey.folder / "tmi.tif", "tmi.tif")
    grid = gossan.read_raster(survey.folder / "a.zip/tmi.tif", kind="raster", scale=2)
    np.testing.assert_array_equal(grid, 2 * values)
    assert (grid.rio.crs, grid.rio.transform()) == (CRS, TRANSFORM)
    assert gossan.assumed(grid)["files"][0]["found_codes"] == [-99999]
    assert gossan.quarantined(grid).empty
    grid.to_netcdf(survey.folder / "saved.nc")


def test_several_layers_are_a_dataset_or_a_levelled_mosaic(survey):
    whole = field(1)
    bands = gossan.read_raster(survey.folder / survey.raster("bands.tif", [whole, -whole]))
    assert isinstance(bands, xr.Dataset)
    assert (list(bands), bands.rio.crs) == (["1", "2"], CRS)
    survey.raster("sheet-west.tif", whole[:, :60])
    survey.raster("sheet-east.tif", whole[:, 40:] + 50, TRANSFORM @ Affine.translation(40, 0))
    with pytest.raises(gossan.InputError, match="different cells"):
        gossan.read_raster(survey.folder / "sheet-*.tif")
    mosaic = gossan.read_raster(survey.folder / "sheet-*.tif", mosaic=True, quantity="magnetic")
    assert mosaic.rio.transform() == TRANSFORM
    np.testing.assert_allclose(mosaic, whole, atol=1e-3)


def test_wide_and_long_tables_give_the_same_samples(survey):
    survey.text("wide.csv", "sample,x,y,Cu_pct,Au_ppb\nS1,400000.25,6700000,0.5,<2\nS2,400000.25,6700000,,30\n")
    rows = ["S1,Cu,0.5,%", "S1,Au,<2,ppb", "S2,Au,30,ppb"]
    survey.text("long.csv", "x,y,sample,element,value,unit\n" + "".join(f"400000.25,6700000,{row}\n" for row in rows))
    wide, long = (gossan.read_geochem(survey.folder / name, **PLACED) for name in ("wide.csv", "long.csv"))
    pd.testing.assert_frame_equal(wide.drop(columns="campaign"), long.drop(columns="campaign"))
    np.testing.assert_allclose(wide[["Cu", "Au"]], [[5000, 0.001], [np.nan, 0.03]])
    assert (wide["sample"].tolist(), wide["Au_censored"].tolist()) == (["S1", "S2"], [True, False])
    assert (wide.crs, wide.geometry.x[0]) == (CRS, 400000.25)
    wide.to_parquet(survey.folder / "saved.parquet")


def test_a_measurement_stands_before_a_limit_and_a_wished_method_before_another(survey):
    rows = ["1,Cu,<10,XRF", "1,Cu,4,ICP", "2,Cu,52,XRF", "2,Cu,60,ICP"]
    survey.text("long.csv", "y,x,element,value,method\n" + "".join(f"6700000,40000{row}\n" for row in rows))
    for wish, expected in (("xrf", [4, 52]), ("icp", [4, 60])):
        assert (
            gossan.read_geochem(survey.folder / "long.csv", **PLACED, unit="ppm", methods=wish).Cu.tolist() == expected
        )


def test_bad_rows_are_listed_and_too_many_are_refused(survey):
    lines = [f"{400000 + n},6700000,{n + 1},n{n}" for n in range(30)]
    file = survey.folder / survey.text("a.csv", "\n".join(["x,y,Cu_ppm,note", *lines, ",6700000,5,lost"]))
    samples = gossan.read_geochem(file, **PLACED, keep=["note"])
    assert samples["note"].tolist() == [f"n{n}" for n in range(30)]
    assert gossan.quarantined(samples[:3])[["row", "column"]].values.tolist() == [[32, "x"]]
    with pytest.raises(gossan.GateError, match="1 of 31 rows are bad"):
        gossan.read_geochem(file, **PLACED, gate={"max_quarantined": 0})
    with pytest.raises(gossan.InputError, match="Did you mean 'elements'"):
        gossan.read_geochem(file, **PLACED, element="Cu")
    with pytest.raises(gossan.InputError, match="states no CRS"):
        gossan.read_geochem(file)


def test_a_survey_keeps_text_and_loses_undeclared_gap_codes(survey):
    tmi = np.r_[np.linspace(10.5, 20.5, 49), -99999]
    survey.table("a.csv", Line="L007", x=400_000 + np.arange(50), y=6_700_000, TMI=tmi, crew="north")
    readings = gossan.read_survey(survey.folder / "a.csv", crs=CRS)
    assert readings.columns.tolist() == ["line", "TMI", "crew", "geometry"]
    np.testing.assert_allclose(readings["TMI"], np.r_[tmi[:-1], np.nan])
    assert gossan.assumed(readings)["found_codes"] == {"TMI": [-99999]}


def test_drillholes_come_in_metres_and_can_be_composited_and_placed(survey):
    survey.text("collars.csv", "hole,easting,northing,rl_m\nDD1,400000,6700000,300\n")
    survey.text("surveys.csv", "hole,depth_ft,azimuth,dip\ndd-1,0,90,-60\n")
    survey.text("assays.csv", "hole,from_ft,to_ft,Cu_pct\nDD1,0,100,1\n")
    tables = {name: survey.folder / f"{name}.csv" for name in ("collars", "surveys", "assays")}
    holes = gossan.read_drillholes(**tables, crs=CRS, north="grid")
    assert holes.assays.geometry.x.tolist() == pytest.approx([400_000 + 30.48 / 4])
    assert holes.lithology.empty
    placed = gossan.features.desurvey(gossan.features.composite(holes.assays, 10), holes.collars, holes.surveys)
    assert placed.geometry.x.tolist() == pytest.approx([400_002.5, 400_007.5, 400_012.5, 400_017.5])
    np.testing.assert_allclose(placed["Cu"], [1e4, 1e4, 1e4, np.nan])


def test_reading_loads_neither_great_expectations_nor_prefect(survey):
    file = survey.folder / survey.text("a.csv", "x,y,Cu_ppm\n400000,6700000,5\n")
    script = f"import sys, gossan; gossan.read_geochem(sys.argv[1], crs='{CRS}'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, file], text=True).split()
    assert {"great_expectations", "prefect"}.isdisjoint(loaded)
