import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio.shutil
from support import contents, field

from gossan.datasets.rasters import open_bands
from gossan.store.layers import Layer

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


def geology(survey):
    """Granite (110) lies under the deposits, and shale (250) elsewhere."""
    codes = np.where(field(1) > 1, 110, 250).astype("u1")
    survey.planted().sources.clear()
    survey.sources["geology"] = {"kind": "raster", "path": survey.raster("geology.tif", codes), "categorical": True}
    return codes


def name_geology(survey):
    write_table(survey.folder / "geology.tif", Value=[110, 250, 300], Rock=["Granite", "Shale", "Tuff"])


def test_named_classes_keep_their_codes_for_expressions_and_fuzzy_rules(survey):
    codes = geology(survey)
    name_geology(survey)
    survey.sources["granite"] = {"kind": "expression", "formula": "geology == 110"}
    survey.jobs.clear()
    for job, unit in {"by_code": 110, "by_name": "Granite"}.items():
        rule = {"or": [{"layer": "geology", "classes": {unit: 0.9}, "otherwise": 0.1}] * 2}
        survey.jobs[job] = {"model": {"name": "fuzzy", "system": rule}, "products": ["score"]}
    release = survey.run()
    np.testing.assert_array_equal(release.cube.geology, codes)
    np.testing.assert_array_equal(release.cube.granite, codes == 110)
    assert release.cube.geology.classes == ["Granite", "Shale", "Tuff"]
    assert release.cube.geology.class_codes == [110, 250, 300]
    for job in survey.jobs:
        np.testing.assert_allclose(release.maps(job)["score"], np.log(np.where(codes == 110, 9, 1 / 9)), atol=1e-3)


def test_a_model_that_knows_units_by_code_outlives_their_naming(survey):
    geology(survey)
    survey.jobs["gold"]["products"] = ["score"]
    before = survey.run()
    scores = before.maps("gold")["score"].load()
    model = contents(before.folder("gold") / "model")
    name_geology(survey)
    after = survey.run()
    assert contents(after.folder("gold") / "model") == model
    np.testing.assert_array_equal(after.maps("gold")["score"], scores)


def test_a_unit_is_found_by_its_name_or_its_code_in_a_raster():
    raster = Layer("rock", "rock", "a.tif", "", "classes", classes=["Granite", "7"], class_codes=[7, 111])
    assert [raster.unit_code(unit) for unit in ("Granite", "7", "111")] == [7, 111, 111]
    assert [raster.unit_name(code) for code in (np.float32(7), 5)] == ["Granite", "5"]
    assert raster.preferred_name("111") == "7"
    polygons = Layer("rock", "rock", "a.shp", "", "classes", classes=["(none)", "Granite"])
    assert polygons.unit_code("Granite") == 1
    assert np.isnan([polygons.unit_code("1"), raster.unit_code("Basalt")]).all()
