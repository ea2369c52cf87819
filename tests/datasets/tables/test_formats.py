"""Tables as people save them: their layouts, their coordinates, and the rows that `where` keeps."""

import gzip
import zipfile

import geopandas as gpd
import numpy as np
import polars as pl
import pytest
import shapely
import xlsxwriter
import xlwt
from holes import read_texts
from pyproj import CRS, Transformer
from support import AWKWARD, SHARED, centres, needs_real_data

from gossan.config.files import Rows
from gossan.config.jobs import Model
from gossan.config.loading import load_project
from gossan.config.sources import Lines
from gossan.datasets.tables import ROW, open_table
from gossan.errors import InputError
from gossan.sources.rows import filtered, placed
from gossan.validations.rows import Audit


@pytest.fixture
def table(tmp_path):
    def table(text, name="a.csv", **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_table(tmp_path / name, Rows(path=name, **settings))

    return table


def columns(table):
    cells = pl.concat(table.batches(table.headers))
    return {header: cells[key].to_list() for key, header in table.headers.items()}


def places(table):
    audit = Audit("a", table.file.parent, {table.file: "a"})
    return pl.concat(placed(table, [], audit))["x", "y"].to_numpy()


def moved(x, y, source, target):
    return Transformer.from_crs(source, target, always_xy=True).transform(x, y)


@pytest.mark.parametrize(
    "typed",
    [
        "27°07'19.2\"S",
        "27º 07\u2032 19,2\u2033 s",
        "27\u02da07\xb419.2'' S",
        "S 27 07 19.2",
        "-27:07:19.2",
        "27-07-19.2S",
        "27d07m19.2sS",
        "-27d07m19.2s",
        "27°07.32'S",
        "27.122°S",
    ],
)
def test_degrees_minutes_and_seconds(table, typed):
    found = places(table(f"Long;Lat\n-0°30';{typed}\n1 30 W;27d07m19.2s\n1 75 0;1\n1;27.5 30\n", crs="EPSG:4283"))
    assert found == pytest.approx(np.array([[-0.5, -27.122], [-1.5, 27.122]]))


def test_degrees_minutes_and_seconds_in_columns_of_their_own(table):
    text = "Long_Deg,Long_Min,Lat_Deg,Lat_Min,Lat_Sec,Lat_Hem\n135,1.5,27.0,7,19.2,S\n-0,30,-27,,36,\n1.5,,2,,,N\n"
    expected = [[135.025, -27.122], [-0.5, -27.01], [1.5, 2]]
    assert places(table(text, crs="EPSG:4283")) == pytest.approx(np.array(expected))


def test_shapes_as_text(table, tmp_path):
    binary = shapely.to_wkb(shapely.set_srid(shapely.Point(5, 6), 4283), hex=True, include_srid=True)
    text = f"Sites\nname,shape\nA,POINT (1 2)\n\nB,SRID=4283;point z(3 4 9)\nC,POINT (1\nD,\nE,{binary}\n"
    assert places(table(text)).tolist() == [[1, 2], [3, 4], [5, 6]]
    line = shapely.linestrings(np.random.default_rng(0).random((5000, 2)))
    both = f'x,y,WKT\n7,8,"{line}"\n'
    assert places(table(both, crs="EPSG:4283")).tolist() == [[7, 8]]
    assert open_table(tmp_path / "a.csv", Lines(kind="lines", path="a.csv")).geometry[1].equals_exact(line, 1e-12)
    with pytest.raises(InputError, match="several columns of shapes"):
        table("a,b\nPOINT (1 2),POINT (3 4)\n")
    assert places(table("a,b\nPOINT (1 2),POINT (3 4)\n", x="b", crs="EPSG:4283")).tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("header", "cells", "stated", "meant"),
    [
        ("Zone", "54", 28353, 28354),
        ("MGA Zone", "54.0", 7853, 7854),
        ("UTM_ZONE", "54J", 32753, 32754),
        ("Zone", "36S", 32636, 32736),
        ("NAT_Grid_ID", "MGA94_54", 28353, 28354),
        ("Grid", "AMG66 Zone 53", 28353, 20253),
        ("CRS", "GDA2020 / MGA zone 54", 28353, 7854),
        ("EPSG", "28354", 28353, 28354),
        ("Datum,Zone", "AGD84,54", 28353, 20354),
        ("Datum", "ED50", 32631, 23031),
        ("Datum", "12.03.2001", 28353, 28353),
        ("Zone", "", 28353, 28353),
        ("Zone", "3", 28353, 28353),
        ("Zone", "Oxide", 28353, 28353),
        ("Grid", "2", 28353, 28353),
        ("Ore_Zone", "54", 28353, 28353),
        ("Orig_Grid_ID", "MGA94_54", 28353, 28353),
        ("Height_Datum", "AHD71", 28353, 28353),
        ("Zone", "54", 3577, 3577),
    ],
)
def test_a_row_is_in_the_zone_that_it_states(table, header, cells, stated, meant):
    found = places(table(f"Easting,Northing,{header}\n205300,7000100,{cells}\n", crs=f"EPSG:{stated}"))
    assert found[0] == pytest.approx(moved(205300, 7000100, meant, stated), abs=0.01)


def test_zones_that_are_in_doubt(table):
    text = "x,y,Zone\n" + "".join(f"500000,4000000,{zone}\n" for zone in ("1", "2", "11S", "12S"))
    with pytest.raises(InputError, match="zone: Zone or zone: none"):
        places(table(text, crs="EPSG:26911"))
    assert (places(table(text, crs="EPSG:26911", zone="none")) == [5e5, 4e6]).all()
    assert places(table(text, crs="EPSG:26911", zone="Zone"))[3] == pytest.approx(moved(5e5, 4e6, 26912, 26911))
    esri = CRS(28353).to_wkt("WKT1_ESRI")
    found = places(table("x,y,Grid\n5e5,7e6,LOCAL\n5e5,7e6,MGA94_54\n", crs=esri))
    assert found == pytest.approx(np.array([moved(5e5, 7e6, 28354, 28353)]))
    converted = table("E_MGA53,N_MGA53,Zone\n8e5,7e6,54\n", crs="EPSG:28353", x="E_MGA53", y="N_MGA53")
    assert places(converted).tolist() == [[8e5, 7e6]]
    found = places(table("lon,lat,Datum,Zone\n135,-27,AGD66,53\n135,-27,?,53\n", crs="EPSG:4283"))
    assert found == pytest.approx(np.array([moved(135, -27, 4202, 4283), [135, -27]]), abs=1e-7)


XYZ = """/ XYZ EXPORT of three
/ flown in 1990
/        X          Y      MAG
/========= ========== ========
//Flight 7
//Date 1990/01/02
Line 10
  1.5  2.5   100.00
  2.5  2.5        *
  3.5  2.5
Tie  10
  1.5  3.5   -102.00
"""


@pytest.mark.parametrize("form", [str, lambda text: text.replace("\n", "\r\n"), lambda text: text.encode("utf-16")])
def test_geosoft_xyz(table, form):
    found = table(form(XYZ), "a.xyz")
    assert columns(found) == {
        "X": ["1.5", "2.5", None, "1.5"],
        "Y": ["2.5", "2.5", None, "3.5"],
        "MAG": ["100.00", None, None, "-102.00"],
        "Line": ["10", "10", "10", "Tie 10"],
    }
    assert found.head[ROW].to_list() == [8, 9, 10, 12]


def test_a_line_runs_on_from_batch_to_batch(table):
    found = table(gzip.compress(XYZ.encode()), "a.xyz.gz")
    assert pl.concat(found.read(["c3"], 1))["c3"].to_list() == ["10", "10", "10", "Tie 10"]


@pytest.mark.parametrize(
    "text",
    [
        "X Y Z\n1 2 3\n4 5 6\n",
        "1 2 3\n4 5 6\n",
        "Soils of 1990\n\n  X   Y   Z\n --- --- ---\n  1   2   3\n  4 \t 5   6\n",
        "# by hand\n# X Y Z\n1 2 3\n4 5 6",
        '"X" "Y" "Z"\nm m ppm\n1 2 "3"\n4 5 6\n',
        "/X,Y,Z\nLine 1\n1,2,3\n4,5,6\n",
        "X, Y, Z\n1,2,3\n4,5,6\n",
    ],
)
def test_columns_between_spaces(table, text):
    found = columns(table(text, "a.xyz"))
    assert [found[name] for name in "XYZ"] == [["1", "4"], ["2", "5"], ["3", "6"]]


def test_spaces_within_cells(table):
    assert list(columns(table("East (m) North (m) Cu\n1 2 3\n4 5 6\n"))) == ["East (m)", "North (m)", "Cu"]
    assert columns(table('x  y  rock type\n1 2 "red clay"\n4 5 sand\n'))["rock type"] == ["red clay", "sand"]
    assert places(table("x y Cu\n1,5 2,5 3\n4,5 5 6,1\n", crs="EPSG:4283")).tolist() == [[1.5, 2.5], [4.5, 5]]
    assert list(columns(table("Soils of 1990\nid,soil type here\n1,soft red clay\n2,hard grey silt\n"))) == [
        "id",
        "soil type here",
    ]
    with pytest.raises(InputError, match="no header with as many names"):
        table("x y Cu ppm\n1 2 3\n4 5 6\n7 8 9\n")


@pytest.mark.parametrize(
    "record", ["DATA   1.5 -20.0", "       1.5 -20.0", "   1.5 -20.0", "   1.5 -20.0 *", "1.5\t-20.0"]
)
def test_gdf2_records_with_or_without_their_type(table, tmp_path, record):
    (tmp_path / "a.dfn").write_text("DEFN 1 ST=RECD,RT=DATA;RT:A4;A:F6.1\nDEFN 2 ST=RECD,RT=;B:F6.1\n")
    found = columns(table(f"{record}\n{record}\n", "a.dat"))
    assert (found["A"], found["B"]) == (["1.5"] * 2, ["-20.0"] * 2)


@needs_real_data
@pytest.mark.parametrize(
    "name", ["Gravity_NeverNeverLand", "GroundMag_Bedrock", "GroundMag_HillValley", "Mag_Gondwana"]
)
def test_the_standards_own_examples(name):
    (file,) = (SHARED / "data/aseg-gdf2-examples").glob(f"Example_{name}*.dat")
    written = [line.removesuffix("*").split() for line in file.read_text().splitlines() if line]
    found = zip(*columns(open_table(file, Rows(path=file.name))).values(), strict=True)
    for cells, words in zip(found, written, strict=True):
        assert all(
            cell == word or (cell is None and word.startswith("-9")) for cell, word in zip(cells, words, strict=True)
        )


@pytest.mark.parametrize("suffix", ["kmz", "kml", "shp", "gpkg", "tab"])
def test_vector_files_under_any_name(tmp_path, suffix):
    frame = gpd.GeoDataFrame({"unit": ["Granite"]}, geometry=[shapely.box(1, 2, 3, 4)], crs=4326)
    frame.to_file(tmp_path / f"a.{suffix}", driver="LIBKML" if "km" in suffix else None)
    parts = list(tmp_path.iterdir())
    (folder := tmp_path / "new!").mkdir()
    for part in parts:
        part.rename(folder / f"b!;{part.name}")
    found = open_table(folder / f"b!;a.{suffix}", Rows(path="a"))
    assert (columns(found)["unit"], found.geometry[0].bounds) == (["Granite"], pytest.approx((1, 2, 3, 4)))


def test_a_zipped_kml_keeps_its_attributes(tmp_path):
    frame = gpd.GeoDataFrame({"unit": ["Granite"]}, geometry=[shapely.box(1, 2, 3, 4)], crs=4326)
    frame.to_file(tmp_path / "doc.kml", driver="KML")
    with zipfile.ZipFile(file := tmp_path / f"{AWKWARD}!.KMZ", "w") as package:
        package.write(tmp_path / "doc.kml", "doc.kml")
    assert columns(open_table(file, Rows(path="a")))["unit"] == ["Granite"]


SHOWN = {"x": ["1", "2", "3"], "Cu": ["0.57%", "0.57%", "0.5"]}


def test_excel_percentages_are_read_as_shown(tmp_path):
    formats = ["0.00%", "0.000%", '0.0"%"']
    old = xlwt.Workbook()
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as new:
        styles = {
            new.add_worksheet(): lambda text: new.add_format({"num_format": text}),
            old.add_sheet("a"): lambda text: xlwt.easyxf(num_format_str=text),
        }
        for sheet, style in styles.items():
            for n, (x, copper) in enumerate([("x", "Cu"), (1, 0.0057), (2, 0.0057), (3, 0.5)]):
                sheet.write(n + 2, 1, x)
                sheet.write(n + 2, 2, copper, style(formats[n - 1]))
    old.save(tmp_path / "a.xls")
    for name in ("a.xlsx", "a.xls"):
        found = open_table(tmp_path / name, Rows(path=name))
        assert columns(found) == SHOWN
        assert found.numbers(found.head["c1"]).to_list() == [0.57, 0.57, 0.5]


def test_opendocument_percentages_are_read_as_shown(tmp_path):
    def cell(kind, value):
        held = "string-value" if kind == "string" else "value"
        return f'<table:table-cell office:value-type="{kind}" office:{held}="{value}"></table:table-cell>'

    rows = [(1, cell("string", "Cu")), (2, cell("percentage", 0.0057)), (1, cell("float", 0.5))]
    gap = '<table:table-cell table:number-columns-repeated="2"/>'
    body = "".join(f'<table:table-row table:number-rows-repeated="{n}">{gap}{row}</table:table-row>' for n, row in rows)
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table"))
    sheet = f'<table:table table:name="a"><table:table-row>{gap}</table:table-row>{body}</table:table>'
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        package.writestr("META-INF/manifest.xml", "<manifest/>")
        package.writestr("content.xml", f"<office:document-content {spaces}>{sheet}</office:document-content>")
    assert columns(open_table(tmp_path / "a.ods", Rows(path="a")))["Cu"] == SHOWN["Cu"]


@pytest.mark.parametrize(
    ("wanted", "kept", "left"),
    [
        ("Au", ["Cu, Au", "Ag|AU.", "Cu/Au", "Cu-Au", "AG AU PB", "Cu (Au)", "['Cu', 'Au']", "Cu and Au"], ["Aug", ""]),
        ("Gold", ["Copper + Gold", "Silver & gold", "Copper Gold", "Tin - Gold"], ["Gold Coast", "Goldfieldite"]),
        ("Producer", ["producer\x1a"], ["Past Producer", "Non-producer"]),
        ("sand and gravel", ["Clay, Sand and Gravel"], ["sand"]),
        ("Gr\xe8s", ["GRE\u0300S"], ["Gres"]),
        (1, ["1.0", "3; 1", "3, 1"], ["1,5", "1/2", "11"]),
        ("<1990", ["1989", "1989-12-31", "31/12/1989", "c. 1890"], ["1990", "1990-01-01", "unknown", ""]),
        ([">=1950", "<1990"], ["1950", "1989.5"], ["1949", "1990"]),
        (["<1950", "> 1990", "old"], ["1949", "1991", "Old"], ["1950", "1990"]),
        ("<75", ["<75", "63"], ["<180", "75"]),
    ],
)
def test_where(table, wanted, kept, left):
    text = "n\tvalue\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(kept + left))
    ((batch, _),) = filtered(table(text, where={"value": wanted}), [])
    assert batch["c1"].to_list() == kept


def test_spellings_of_a_unit_are_one_unit(survey):
    boxes = [shapely.box(*centres(60, n), *centres(1, n + 10)) for n in range(0, 60, 10)]
    units = ["Granite", "GRANITE", "Granite.\x1a", "Gr\xe8s", "Gre\u0300s", "Tr"]
    source = {"kind": "polygons", "path": survey.vector("a.gpkg", boxes, unit=units), "column": "unit", "derive": []}
    found = survey.cube(map=source)["map_unit"].values[30, 5:60:10]
    assert found.tolist() == [1, 1, 1, 2, 2, 3]
    survey.vector("a.gpkg", boxes, unit=["TR", *units[1:]])
    assert "differ only in letter case (TR, Tr)" in survey.refusal()
    assert len(set(survey.cube(map=source | {"match_case": True})["map_unit"].values[30, 5:60:10])) == 5


def test_collars_in_two_zones(tmp_path):
    text = "Hole,NAT_Grid_ID,NAT_East,NAT_North,RL\nA,MGA94_53,790100,7000100,4\nB,MGA94_54,205300,7000100,4\n"
    collars = read_texts(tmp_path, crs="EPSG:28353", collars=text).holes.collars
    expected = np.array([[790100, 7000100], moved(205300, 7000100, 28354, 28353)])
    assert collars["x", "y"].to_numpy() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "setting", ["nodata: true", "nodata: [1, false]", "gate: {range: [0, true]}", "gate: {range: {a: [false, 1]}}"]
)
def test_true_is_no_number(tmp_path, setting):
    grid = "grid: {crs: 'EPSG:28354', cell: 1, area: [0, 0, 9, 9]}"
    (tmp_path / "a.yaml").write_text(f"name: a\n{grid}\nsources: {{a: {{kind: raster, path: a, {setting}}}}}")
    with pytest.raises(InputError, match="Give a number"):
        load_project(tmp_path / "a.yaml")


def test_true_is_no_number_among_a_models_settings():
    for settings in ({"trees": True}, {"tune": {"depth": [2, True]}}):
        with pytest.raises(ValueError, match="Give a number"):
            Model(**settings)
    assert Model(name="resnet", tune={"attention": [True, False]}).name == "resnet"
