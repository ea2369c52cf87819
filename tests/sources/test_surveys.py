import numpy as np
import pandas as pd
import polars as pl
import pytest
from pyproj import Transformer
from scipy.interpolate import LinearNDInterpolator
from support import CELL, CRS, NORTH, SHARED, WEST, everywhere, needs_real_data

from gossan.config.files import Rows
from gossan.datasets.tables import OVERFLOW, ROW, open_table
from gossan.errors import InputError
from gossan.features.splines import Scales, block_means, minimum_curvature, natural_scales, on_tie_lines
from gossan.grid import Window

SAMPLES = SHARED / "data/geophys-formats"
WINDOW = Window(0, 0, 70, 90)
DFN = """DEFN   ST=RECD,RT=COMM;RT:A4;COMMENTS:A76
DEFN 1 ST=RECD,RT=;LINE:A6
DEFN002ST=RECORD,RT=;EASTING:F9.1:UNIT=m,NULL=-99999.0;NORTHING:F9.1
DEFN 3 ST=RECD,RT=; MAG : f8.2 : NULL=-7777.00:UNIT:nT
DEFN 4 ST=RECD,RT=;EM:2D9.2;END DEFN
"""


def truth(x, y):
    return 50 * np.sin(x / 9) + 30 * np.cos(y / 7) + x


def lines(spacing, angle=0):
    along, across = (axis.ravel() for axis in np.meshgrid(np.arange(-130, 130, 0.07), np.arange(-130.2, 130, spacing)))
    turned = (along + 1j * (across + 0.1 * np.sin(along / 3))) * np.exp(1j * np.radians(angle))
    kept = WINDOW.padded(20).holds(turned.real, turned.imag)
    return turned.real[kept], turned.imag[kept]


def gridded(x, y, values, scales=None, window=WINDOW):
    points = np.column_stack([x, y, values])
    scales = scales or natural_scales(block_means(points)[:, :2])
    return minimum_curvature(block_means(points, scales.block), window, scales)


def expected():
    return truth(*(np.indices(WINDOW.shape)[::-1] + 0.5))


@pytest.mark.parametrize("angle", [0, 30, 90])
@pytest.mark.parametrize(("spacing", "error"), [(0.4, 0.5), (4, 0.5), (13, 6)])
def test_lines_recover_an_asymmetric_field_at_cell_centres(spacing, error, angle):
    x, y = lines(spacing, angle)
    assert np.std(gridded(x, y, truth(x, y)) - expected()) < error


@pytest.mark.parametrize("wavelength", [0.24, 0.52, 0.96])
def test_detail_finer_than_a_cell_does_not_alias(wavelength):
    x, y = lines(4)
    assert np.abs(gridded(x, y, 100 * np.sin(2 * np.pi * x / wavelength))).max() < 12


def test_scales_follow_the_spacing_between_lines_not_along_them():
    x, y = lines(13)
    scales = natural_scales(block_means(np.column_stack([x, y, x]))[:, :2])
    assert scales == (2, pytest.approx(13, rel=0.05))


def test_nothing_is_invented_far_from_stations_or_beyond_their_range():
    x, y = np.random.default_rng(0).uniform(10, 40, (2, 300))
    values = np.where(x > 25, 100, 0)
    grid = gridded(x, y, values, Scales(1, 4))
    rows, columns = np.indices(WINDOW.shape)[..., None] + 0.5
    distance = np.hypot(columns - x, rows - y).min(axis=-1)
    assert np.isnan(grid[distance > 4.5]).all()
    assert not np.isnan(grid[distance < 3]).any()
    assert (np.nanmin(grid), np.nanmax(grid)) == (0, 100)


@pytest.mark.parametrize("count", [1, 2, 40])
def test_a_lone_line_gives_values_only_along_it(count):
    x = np.arange(count) + 20.5
    grid = gridded(x, np.full(count, 30.5), x)
    np.testing.assert_allclose(grid[30, 20 : 20 + count], x, atol=0.01)
    assert np.isnan(np.delete(grid, [29, 30, 31], axis=0)).all()


def test_the_ground_between_two_far_scraps_stays_empty():
    x, y = np.repeat([5.5, 85.5], 10), np.tile(np.arange(10) + 30.5, 2)
    assert np.isnan(gridded(x, y, x)[:, 12:79]).all()


def test_wobble_in_a_noisy_lone_line_is_not_a_slope():
    rng = np.random.default_rng(0)
    x, y, values = np.arange(80) + 0.5, rng.normal(30.1, 0.01, 80), rng.normal(size=80)
    np.testing.assert_allclose(gridded(x, y, values, Scales(1, 1))[30, :80], values, atol=0.1)


@pytest.mark.parametrize("scales", [Scales(1, 5), Scales(3, 14)])
def test_a_window_depends_only_on_what_is_within_reach(scales):
    x, y = np.random.default_rng(0).uniform(-150, 200, (2, 3000))
    points = block_means(np.column_stack([x, y, truth(x, y)]), scales.block)
    whole = minimum_curvature(points, WINDOW, scales)
    for window in Window(0, 0, 32, 32), Window(13, 41, 7, 29), Window(64, 64, 6, 26):
        near = points[window.padded(scales.reach).holds(*points.T[:2])]
        np.testing.assert_array_equal(minimum_curvature(near, window, scales), whole[window.within(WINDOW)])


def flown(**more):
    x, y = lines(4)
    x, y = x[::5], y[::5]
    columns = {
        "Line": np.rint(y),
        "Easting": WEST + x * CELL,
        "Northing": NORTH - y * CELL,
        "tmi": truth(x, y).round(3),
    }
    return pd.DataFrame(columns | more)


def test_a_csv_is_gridded_and_its_gaps_and_bad_cells_are_accounted_for(survey):
    table = flown().astype({"tmi": object})
    table.loc[500:504, "tmi"] = ["", "*", -9999, -1e32, "broken"]
    survey.grid["tile"] = 32
    source = {"kind": "survey", "path": survey.table("lines.csv", **table), "crs": CRS, "quantity": "magnetic"}
    layer = survey.cube(mag=source).mag_tmi
    np.testing.assert_allclose(layer, expected(), atol=2)
    release = survey.run()
    (facts,) = release.manifest["sources"]["mag"]["columns"]
    assert (facts["missing"], facts["found_codes"], layer.quantity) == (5, [-9999], "magnetic")
    assert "lines.csv,506,tmi,broken,not a number" in (release.path / "quarantine.csv").read_text()
    survey.grid["tile"] = 512
    np.testing.assert_array_equal(survey.cube().mag_tmi, layer)


def test_a_changed_reading_stays_local(survey):
    table, survey.grid["tile"] = flown(), 32
    survey.cube(mag={"kind": "survey", "path": survey.table("lines.csv", **table), "crs": CRS})
    table.loc[np.hypot(table.Easting - WEST, table.Northing - NORTH).idxmin(), "tmi"] += 99
    survey.table("lines.csv", **table)
    assert survey.run().manifest["tiles"]["cube"] == {"computed": 1, "reused": 8}


def test_mislevelled_tie_lines_leave_no_trace_unless_asked_for(survey):
    x, y = np.repeat([20.3, 60.3], 200), np.tile(np.linspace(0, 70, 200), 2)
    ties = {"Line": 900 + x, "Easting": WEST + x * CELL, "Northing": NORTH - y * CELL, "tmi": truth(x, y) + 40}
    source = {"kind": "survey", "path": survey.table("a.csv", **pd.concat([flown(), pd.DataFrame(ties)])), "crs": CRS}
    cube = survey.cube(mag=source, tied={**source, "tie_lines": True})
    np.testing.assert_allclose(cube.mag_tmi, expected(), atol=2)
    assert np.abs(cube.tied_tmi - expected()).max() > 30
    assert survey.run().manifest["sources"]["mag"]["columns"][0]["on_tie_lines"] == 400


@pytest.mark.parametrize(("west", "spacing"), [(30, 2), (30, 4), (215, 8)])
def test_an_infill_or_a_block_flown_across_the_traverses_is_not_a_tie(west, spacing):
    traverses = [(x, y, y) for y in range(0, 100, 4) for x in range(200)]
    block = [(x, y, 1000 + x) for x in range(west, west + 40, spacing) for y in range(20, 60)]
    points = np.array(traverses + block, float)
    middle = (np.abs(points[:, 0] - west - 20) < 12) & (np.abs(points[:, 1] - 40) < 12)
    assert not on_tie_lines(points[:, :2], points[:, 2])[middle].any()


def test_a_column_is_never_guessed_and_an_empty_one_fails_the_gate(survey):
    source = {"kind": "survey", "path": survey.table("lines.csv", **flown(diurnal=3, empty="")), "crs": CRS}
    assert "any of: tmi, diurnal" in survey.refusal(mag=source)
    assert "mag_empty" in survey.refusal(1, mag={**source, "column": ["tmi", "empty"]})


def cells(file):
    table = open_table(file, Rows(path=file.name))
    return table, pl.concat(table.batches(table.headers))[ROW, OVERFLOW, *table.headers].rename(table.headers)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_gdf2_records(survey, ending):
    records = [
        "COMM flown in café weather",
        "L 10   400050.06699950.0-1234.50 1.50D+02-2.00D-01",
        "L11    400150.06699950.0-7777.00" + " " * 9 + "     3.00",
        "",
        "L12\t400250.0\t6699950.0\t5\t6\t7",
        "L13    400350.06699950.0    8.00",
        "L14    400450.066999",
        "L15 1 2 3 4 5 6",
    ]
    survey.text("a.dfn", DFN)
    table, found = cells(survey.folder / survey.text("a.dat", ending.join(records), "cp1252"))
    assert found.columns == [ROW, OVERFLOW, "LINE", "EASTING", "NORTHING", "MAG", "EM_1", "EM_2"]
    assert found.rows() == [
        (2, 0, "L 10", "400050.0", "6699950.0", "-1234.50", "1.50E+02", "-2.00E-01"),
        (3, 0, "L11", "400150.0", "6699950.0", None, None, "3.00"),
        (5, 0, "L12", "400250.0", "6699950.0", "5", "6", "7"),
        (6, 0, "L13", "400350.0", "6699950.0", "8.00", None, None),
        (7, 0, *[None] * 6),
        (8, 1, *[None] * 6),
    ]
    assert table.notes[table.column("mag")] == "nT"


@pytest.mark.parametrize(
    "dfn", ["", DFN.replace("f8.2", "wide"), DFN.replace("DEFN 3", "3"), DFN.replace("2D9", "99999999D9")]
)
def test_a_broken_definition_is_named(survey, dfn):
    survey.text("a.dfn", dfn)
    with pytest.raises(InputError, match=r"a\.dfn"):
        cells(survey.folder / survey.text("a.dat", "1 2 3"))


def test_gdf2_goes_through_where_and_the_row_gate(survey):
    x, y = (axis[::2, ::2].ravel() for axis in everywhere())
    records = [f"{'MAIN':6}{e:9.1f}{n:9.1f}{(e - WEST) / 10:8.2f}{1:9}{2:9}" for e, n in zip(x, y, strict=True)]
    records += [f"{'TIE':6}{x[9]:9.1f}{y[9]:9.1f}{5000:8.2f}", f"{'MAIN':6}{-99999:9.1f}{y[9]:9.1f}{1:8.2f}"]
    survey.text("a.dfn", DFN)
    source = {"kind": "survey", "path": survey.text("a.dat", "\n".join(records)), "crs": CRS, "column": "MAG"}
    layer = survey.cube(air={**source, "where": {"line": "MAIN"}}).air_MAG
    np.testing.assert_allclose(layer[:, :-1], (everywhere()[0][:, :-1] - WEST) / 10, atol=0.01)
    rows = survey.run().manifest["sources"]["air"]["rows"]
    assert (rows["left_out"], rows["quarantined"], layer.units) == (1, 1, "nT")


@needs_real_data
def test_real_gdf2_packages_match_their_text():
    files = sorted(SAMPLES.glob("aseg-gdf2/**/*.dat"))
    assert len(files) == 6
    for file in files:
        found = cells(file)[1].drop(OVERFLOW)
        written = file.read_text("latin-1").split("\n")
        compared = 0
        for row, *values in found.rows():
            if len(words := written[row - 1].split()) == len(values):
                compared += 1
                assert all(
                    value == word or (not value and "999" in word) for value, word in zip(values, words, strict=True)
                )
        assert compared >= len(found) - 1 >= 37, file.name


@needs_real_data
def test_real_flight_lines_predict_those_left_out():
    table = pd.read_csv(SAMPLES / "line-and-station/osborne-magnetic/osborne-magnetic.csv.xz", nrows=150_000)
    east, north = Transformer.from_crs(4326, CRS, always_xy=True).transform(table.longitude, table.latitude)
    points = np.column_stack([(east - east.min()) / 50, (north.max() - north) / 50, table.total_field_anomaly_nt])
    held = table.flight_line.isin(table.flight_line.unique()[3::7]).to_numpy()
    known, hidden = block_means(points[~held]), block_means(points[held])
    columns, rows = hidden[:, :2].astype(int).T
    ours = minimum_curvature(known, Window(0, 0, rows.max() + 1, columns.max() + 1), Scales(1, 6))[rows, columns]
    linear = LinearNDInterpolator(known[:, :2], known[:, 2])(columns + 0.5, rows + 0.5)
    both = ~np.isnan(ours + linear)
    assert both.mean() > 0.7
    assert np.abs(ours - hidden[:, 2])[both].mean() < np.abs(linear - hidden[:, 2])[both].mean()


REAL = [  # file, its CRS, x, y, column, the grid's CRS and its cell
    ("**/*MuppetTown*.dat", 28355, "EAST_MGA", "NORTH_MGA", "MAG_LEV", 28355, 20),
    ("**/*Springfield*.dat", 4283, "LONG_GDA94", "LAT_GDA94", "BA", 28355, 10),
    ("**/*Seasame*.dat", 28355, "EAST", "NORTH", "GPS_HT", 28355, 20),
    ("**/*Bowsers*.dat", 28356, "EASTMGA56", "NORTHMGA56", "POTFIN", 28356, 20),
    ("**/AusAEM*.dat", 28353, "easting", "northing", "conductivity_5", 28353, 10),
    ("**/Mugrave*.dat", 28352, "Easting", "NORTH", "DTM_AHD", 28352, 20),
    ("**/southern-africa*.xz", 4326, "longitude", "latitude", "gravity_mgal", 32735, 8000),
    ("**/osborne*.xz", 4326, "longitude", "latitude", "total_field_anomaly_nt", 28354, 100),
]


@needs_real_data
@pytest.mark.parametrize(("pattern", "crs", "x", "y", "column", "grid", "cell"), REAL)
def test_real_surveys_honour_their_readings(survey, pattern, crs, x, y, column, grid, cell):
    (file,) = SAMPLES.glob(pattern)
    table = pl.from_pandas(pd.read_csv(file)) if file.suffix == ".xz" else cells(file)[1]
    readings = table[x, y, column].cast(pl.Float64).drop_nulls().to_numpy()
    east, north = Transformer.from_crs(crs, grid, always_xy=True).transform(*readings.T[:2])
    area = np.array([east.min(), north.min(), east.max(), north.max()]) + cell * np.array([-3, -3, 3, 3])
    survey.grid.update(crs=f"EPSG:{grid}", cell=cell, area=area.tolist())
    source = {"kind": "survey", "path": str(file), "crs": f"EPSG:{crs}", "x": x, "y": y, "column": column}
    layer = survey.cube(real=source)[f"real_{column}"].values
    rows, columns = ((area[3] - north) // cell).astype(int), ((east - area[0]) // cell).astype(int)
    means = pd.Series(readings[:, 2]).groupby([rows, columns]).transform("mean")
    assert np.isnan(layer[rows, columns]).mean() < 0.001
    assert np.abs(layer[rows, columns] - means).mean() < 0.05 * means.std()
