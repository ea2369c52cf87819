import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio.shutil

from gossan.datasets.rasters import open_bands

CLASSES = np.array([[1, 2], [2, 7]], "u1")
TABLE = """<GDALRasterAttributeTable>
<FieldDefn index="0"><Name>VALUE</Name><Type>0</Type><Usage>0</Usage></FieldDefn>
<FieldDefn index="1"><Name>ROCK</Name><Type>2</Type><Usage>0</Usage></FieldDefn>
<Row index="0"><F>1</F><F>Granite</F></Row><Row index="1"><F>2</F><F>Grès</F></Row></GDALRasterAttributeTable>"""
CATEGORIES = "<CategoryNames><Category/><Category>Granite</Category><Category>Grès</Category></CategoryNames>"


def write_table(raster, **columns):
    pyogrio.write_dataframe(pd.DataFrame(columns), f"{raster}.vat.dbf", driver="ESRI Shapefile")


def names(file):
    (band,) = open_bands(file, file.parent, classes=True)
    return dict(band.classes)


@pytest.mark.parametrize("driver", ["GTiff", "HFA", "AAIGrid"])
@pytest.mark.parametrize("stated", [TABLE, CATEGORIES])
def test_names_that_gdal_reads(survey, stated, driver):
    source = survey.folder / survey.raster("a.tif", CLASSES)
    sidecar = f'<PAMDataset><PAMRasterBand band="1">{stated}</PAMRasterBand></PAMDataset>'
    (survey.folder / "a.tif.aux.xml").write_text(sidecar, "utf-8")
    rasterio.shutil.copy(source, file := survey.folder / "copy", driver=driver)
    assert names(file) == {1: "Granite", 2: "Grès", 7: "7"}


def test_arcgis_names_come_from_the_most_telling_column_and_merge_no_classes(survey):
    file = survey.folder / survey.raster("a.tif", CLASSES)
    write_table(file, Value=[1, 2, 7], Count=[1.0, 2.0, 1.0])
    assert names(file) == {}
    write_table(file, Value=[1, 2, 7], Count=[1, 2, 3], Era=["Archaean"] * 3, Kind=["Grès", "Tuff", "Tuff"])
    assert names(file) == {1: "Grès", 2: "Tuff (2)", 7: "Tuff (7)"}
