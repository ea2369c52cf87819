import shutil
import struct
import zlib

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from pyproj import CRS as System
from rasters import write_arcinfo
from support import CELL, CRS, HEIGHT, NORTH, SHARED, SOUTH, TRANSFORM, WEST, WIDTH, centres, field, needs_real_data

from gossan.datasets.rasters import copies, open_bands
from gossan.errors import InputError
from gossan.grid import Grid
from gossan.sources.warp import warp

GRID = Grid(CRS, CELL, WEST, NORTH, HEIGHT, WIDTH, 32)
SAMPLES = SHARED / "data/geophys-formats"
PATTERN = (np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH) * 7 % 101).astype("f4")  # asymmetric, with real zeros
HOLED = np.where(np.indices(PATTERN.shape).sum(axis=0) < 9, np.nan, PATTERN).astype("f4")
SIDECAR = '<m><projection type="PROJECTED" {}><units name="m" unit_scale="{}"/></projection></m>'


def on_grid(file, **options):
    """Each band's values on the test grid, by name."""
    scratch = file.with_name("scratch")
    scratch.mkdir(exist_ok=True)
    return {band.name: warp(band, GRID, GRID.whole) for band in open_bands(file, scratch, **options)}


def write_geosoft(file, values, dtype="<f4", dummy=-1e32, order=1, compressed=False, rotation=0):
    stored = np.where(np.isnan(values), dummy, (values.astype(float) + 3) * 2).astype(dtype)[::-1]
    stored = np.ascontiguousarray(stored if order == 1 else stored.T)
    size, sign = stored.itemsize + 1024 * compressed, "uif".index(stored.dtype.kind)
    place = CELL, CELL, WEST + CELL / 2, SOUTH + CELL / 2, rotation
    data = struct.pack("<5i7d", size, sign, *stored.shape[::-1], order, *place, -3, 2).ljust(512, b"\0")
    if compressed:
        blocks = [bytes(16) + zlib.compress(stored[n : n + 16].tobytes()) for n in range(0, len(stored), 16)]
        sizes = [len(block) for block in blocks]
        offsets = 528 + 12 * len(blocks) + np.cumsum([0, *sizes[:-1]])
        data += struct.pack(f"<4i{len(blocks)}q{len(blocks)}i", 0, 2, len(blocks), 16, *offsets, *sizes)
    file.write_bytes(data + (b"".join(blocks) if compressed else stored.tobytes()))
    return file


def dataset(**variables):
    """South up, as xarray's users mostly write it."""
    x, y = centres(np.arange(HEIGHT), np.arange(WIDTH))
    arrays = {name: (("y", "x"), values[::-1], {"grid_mapping": "crs"}) for name, values in variables.items()}
    return xr.Dataset({**arrays, "crs": ((), 0, System(CRS).to_cf())}, {"x": x, "y": y[::-1]})


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("dtype", "dummy"),
    {
        "u1": 255,
        "i1": -127,
        "<u2": 65535,
        "<i2": -32767,
        "<u4": 2**32 - 1,
        "<i4": 1 - 2**31,
        "<f4": -1e32,
        "<f8": -1e32,
    }.items(),
)
def test_geosoft_layouts(tmp_path, monkeypatch, dtype, dummy, order, compressed):
    monkeypatch.setattr(copies, "RUN_BYTES", 2000)
    values = HOLED % 60
    file = write_geosoft(tmp_path / "a.GRD", values, dtype, dummy, order, compressed)
    np.testing.assert_array_equal(on_grid(file, crs=CRS)[""], values)


def test_geosoft_turns_anticlockwise_about_its_first_node(tmp_path):
    (band,) = open_bands(write_geosoft(tmp_path / "a.grd", PATTERN, rotation=30), tmp_path, CRS)
    x, y = rasterio.transform.xy(rasterio.Affine(*band.transform), [HEIGHT - 1] * 2, [0, 10])
    np.testing.assert_allclose([x - WEST - 50, y - SOUTH - 50], [[0, 1000 * 0.75**0.5], [0, 500]], atol=1e-6)


@pytest.mark.parametrize("stated", ['wellknown_epsg="28354"', 'name="GDA94 / MGA zone 54"'])
def test_geosoft_crs_comes_from_its_sidecar(tmp_path, stated):
    (tmp_path / "a.grd.xml").write_text(SIDECAR.format(stated, 1))
    np.testing.assert_array_equal(on_grid(write_geosoft(tmp_path / "a.grd", PATTERN))[""], PATTERN)


@pytest.mark.parametrize(
    ("stated", "unit"), [('wellknown_epsg="28354"', 0.3048), ('wellknown_epsg="4283"', 1), ('name="MGA"', 1), ("", 1)]
)
def test_geosoft_crs_is_never_guessed(tmp_path, stated, unit):
    (tmp_path / "a.grd.xml").write_text(SIDECAR.format(stated, unit))
    with pytest.raises(InputError, match="states no CRS"):
        on_grid(write_geosoft(tmp_path / "a.grd", PATTERN))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept", [0, 100, 520, 700, -30])
def test_truncated_geosoft_is_refused(tmp_path, compressed, kept):
    file = write_geosoft(tmp_path / "a.grd", field(0), compressed=compressed)
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"a\.grd: (is truncated|cannot be read)"):
        on_grid(file, crs=CRS)


def test_absurd_geosoft_header_is_refused_at_once(tmp_path):
    file = write_geosoft(tmp_path / "a.grd", PATTERN)
    file.write_bytes(struct.pack("<4i", 4, 2, 10**9, 10**9) + file.read_bytes()[16:])
    with pytest.raises(InputError, match="past the limit"):
        on_grid(file, crs=CRS)


FORMATS = [("a.ers", "ERS"), ("a.grd", "GSAG"), ("a.grd", "GSBG"), ("a.grd", "GS7BG"), ("a.nc", "netCDF"),
           ("a.asc", "AAIGrid"), ("a.dat", "ENVI"), ("a.tif", "GTiff")]  # fmt: skip


@pytest.mark.parametrize(("name", "driver"), FORMATS)
def test_formats_are_told_by_content_and_refused_if_truncated(survey, name, driver):
    source = survey.folder / survey.raster("source.tif", np.nan_to_num(HOLED, nan=-7), nodata=-7)
    file = survey.folder / name
    if driver == "GS7BG":  # newer GDALs cannot copy an oblong grid to this format
        with rasterio.open(file, "w", driver, WIDTH, HEIGHT, 1, transform=TRANSFORM, dtype="float64") as made:
            made.write(np.nan_to_num(HOLED.astype(float), nan=made.nodata), 1)
    else:
        rasterio.shutil.copy(source, file, driver=driver)
    np.testing.assert_array_equal(on_grid(file, crs=CRS)[""], HOLED)
    pixels = file.with_suffix("") if driver == "ERS" else file
    pixels.write_bytes(pixels.read_bytes()[: pixels.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=name):
        on_grid(file, crs=CRS)


# How each sense stores a north-up grid.
SENSES = {
    1: HOLED[::-1], -1: HOLED[::-1].T, 2: HOLED.T, -2: HOLED,
    3: HOLED[:, ::-1], -3: HOLED[:, ::-1].T, 4: HOLED[::-1, ::-1].T, -4: HOLED[::-1, ::-1],
}  # fmt: skip


def write_gxf(file, stored, body=None, **header):
    place = {"PTSEPARATION": CELL, "RWSEPARATION": CELL, "XORIGIN": WEST + CELL / 2, "YORIGIN": SOUTH + CELL / 2}
    header = {"TITLE": "", "POINTS": stored.shape[1], "ROWS": len(stored), **place, "DUMMY": "999.0", **header}
    body = body or "\n".join(" ".join(f"{value:g}" for value in row) for row in np.nan_to_num(stored, nan=999))
    file.write_text("".join(f"#{label}\n{data}\n" for label, data in header.items()) + f"#GRID\n{body}\n")
    return file


@pytest.mark.parametrize("sense", SENSES)
def test_gxf_in_every_sense(tmp_path, sense):
    file = write_gxf(tmp_path / "a.gxf", SENSES[sense], SENSE=f'"{sense}"', TRANSFORM='0.5, 56000, "nT"')
    np.testing.assert_array_equal(on_grid(file, crs=CRS)[""], HOLED / 2 + 56000)
    (band,) = open_bands(write_gxf(file, SENSES[sense], SENSE=sense, PTSEPARATION=7), tmp_path, CRS)
    assert band.transform[0:5:4] == ((7, -CELL) if SENSES[sense].shape == HOLED.shape else (CELL, -7))


def test_gxf_turns_anticlockwise_about_its_south_west_node(tmp_path):
    file = write_gxf(tmp_path / "a.gxf", np.rot90(HOLED, -1)[::-1], ROTATION=90, XORIGIN=WEST + (WIDTH - 0.5) * CELL)
    np.testing.assert_allclose(on_grid(file, crs=CRS)[""], HOLED, atol=1e-3)


MGA = '"GDA94",6378137,0.08181919104,0\n"Transverse Mercator",0,141,0.9996,\\\n500000,10000000'


@pytest.mark.parametrize("name", [None, "GDA94 / MGA zone 54", "*Our own"])
@pytest.mark.parametrize(("unit", "metres"), [("km", 1000), ("ft", 0.3048)])
def test_gxf_coordinates_are_in_its_own_unit(tmp_path, name, unit, metres):
    place = {"PTSEPARATION": CELL, "RWSEPARATION": CELL, "XORIGIN": WEST + CELL / 2, "YORIGIN": SOUTH + CELL / 2}
    header = {label: length / metres for label, length in place.items()}
    header |= {"MAP_PROJECTION": f'"{name}"\n{MGA}'} if name else {}
    file = write_gxf(tmp_path / "a.gxf", SENSES[1], UNIT_LENGTH=f'"{unit}",{metres}', **header)
    np.testing.assert_array_equal(on_grid(file, crs=None if name else CRS)[""], HOLED)


def test_compressed_gxf_is_scaled_once_and_a_short_one_is_refused(tmp_path):
    body = '""%(!!&%\n""%\'%*\n%,%-'
    file = write_gxf(tmp_path / "a.gxf", np.empty((2, 4)), body, GTYPE=2, TRANSFORM="2 1")
    (band,) = open_bands(file, tmp_path, CRS)
    np.testing.assert_array_equal(band.read(band.whole), [[11, 11, 15, 17], [np.nan, np.nan, np.nan, 181]])
    with pytest.raises(InputError, match="holds 3 values, and states 8"):
        open_bands(write_gxf(file, np.empty((2, 4)), "1 2 3"), tmp_path, CRS)


@pytest.mark.parametrize("nodes", [True, False])
@pytest.mark.parametrize("author", [b"GDAL", b"Zmap"])
def test_zmap_limits_are_nodes_unless_gdal_wrote_edges(survey, nodes, author):
    with rasterio.Env(ZMAP_PIXEL_IS_POINT=nodes or author != b"GDAL"):
        source = survey.folder / survey.raster("a.tif", PATTERN)
        rasterio.shutil.copy(source, file := survey.folder / "a.dat", driver="ZMap")
    file.write_bytes(file.read_bytes().replace(b"GDAL", author))
    np.testing.assert_array_equal(on_grid(file, crs=CRS)[""], PATTERN)


def test_zmap_with_its_null_in_the_second_field_keeps_its_zeros(tmp_path):
    header = "!\n@G, GRID, 4\n8, , -7.0, 1, 1\n2, 2, 500050.0, 500150.0, 7000050.0, 7000150.0\n0.0, 0.0, 0.0\n@\n"
    (tmp_path / "a.dat").write_text(header + "     0.0    -7.0\n     1.0     2.0\n")
    (band,) = open_bands(tmp_path / "a.dat", tmp_path, CRS)
    np.testing.assert_array_equal(band.read(band.whole), [[0, 1], [np.nan, 2]])


def write_er_mapper(folder, registration, cell=100, rotation="0:0:0.0"):
    PATTERN.astype("<f4").tofile(folder / "a")
    (folder / "a.ers").write_text(
        "DatasetHeader Begin\nDataSetType = ERStorage\nDataType = Raster\nByteOrder = LSBFirst\n"
        f'CoordinateSpace Begin\nDatum = "RAW"\nProjection = "RAW"\nRotation = {rotation}\nCoordinateSpace End\n'
        f"RasterInfo Begin\nCellType = IEEE4ByteReal\nNrOfLines = {HEIGHT}\nNrOfCellsPerLine = {WIDTH}\n"
        f"NrOfBands = 1\nCellInfo Begin\nXdimension = {cell}\nYdimension = {cell}\nCellInfo End\n"
        "RegistrationCellX = 2.5\nRegistrationCellY = 10\n"
        f"RegistrationCoord Begin\n{registration}\nRegistrationCoord End\nRasterInfo End\nDatasetHeader End\n"
    )
    return folder / "a.ers"


@pytest.mark.parametrize(("x", "y"), [("MetersX", "MetersY"), ("Eastings", "Northings")])
def test_er_mapper_is_placed_by_its_registration_cell(tmp_path, x, y):
    registration = f"{x} = {WEST + 250}\n{y} = {NORTH - 1000}"
    np.testing.assert_array_equal(on_grid(write_er_mapper(tmp_path, registration), crs=CRS)[""], PATTERN)
    with pytest.raises(InputError, match=r"is rotated by -0:30:0"):
        on_grid(write_er_mapper(tmp_path, registration, rotation="-0:30:0"), crs=CRS)


def test_er_mapper_just_south_of_the_equator(tmp_path):
    file = write_er_mapper(tmp_path, "Longitude = 30:15:0.0\nLatitude = -0:30:0.0", cell=0.01)
    (band,) = open_bands(file, tmp_path, "EPSG:4326")
    np.testing.assert_allclose(band.transform, [0.01, 0, 30.225, 0, -0.01, -0.4])


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
@pytest.mark.parametrize("order", ["xy", "yx", "txy", "yxt", "xty"])
def test_netcdf_in_any_order_of_axes(tmp_path, engine, order):
    data = dataset(mag=HOLED)
    data["mag"] = (data.mag.expand_dims(t=[1]) if "t" in order else data.mag).transpose(*order)
    packing = {"mag": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}}
    data.to_netcdf(tmp_path / "a.nc", engine=engine, encoding=packing)
    np.testing.assert_array_equal(on_grid(tmp_path / "a.nc")[""], HOLED)


@pytest.mark.parametrize("order", ["ij", "ji"])
def test_netcdf_axes_known_by_their_attributes_in_kilometres(tmp_path, order):
    data = dataset(mag=HOLED).drop_vars("crs").drop_attrs().rename(x="i", y="j").transpose(*order)
    axes = {name: (name, data[name].values / 1000, {"axis": axis, "units": "km"}) for name, axis in ("iX", "jY")}
    data.assign_coords(axes).to_netcdf(tmp_path / "a.nc", engine="scipy")
    np.testing.assert_allclose(on_grid(tmp_path / "a.nc", crs=CRS)[""], HOLED, atol=1e-6)


@pytest.mark.parametrize(("corner", "inset"), [("corner", 0), ("CENTER", CELL / 2)])
def test_esri_ascii_by_corner_or_centre(tmp_path, corner, inset):
    place = f"xll{corner} {WEST + inset}\nyll{corner} {SOUTH + inset}\ncellsize {CELL}"
    np.savetxt(tmp_path / "a.asc", PATTERN, "%g", header=f"ncols {WIDTH}\nnrows {HEIGHT}\n{place}", comments="")
    np.testing.assert_array_equal(on_grid(tmp_path / "a.asc", crs=CRS)[""], PATTERN)


def test_er_mapper_names_its_crs(tmp_path):
    PATTERN.astype(">f4").tofile(tmp_path / "a")
    (tmp_path / "a.ers").write_text(
        "DatasetHeader Begin\nDataSetType = ERStorage\nDataType = Raster\nByteOrder = MSBFirst\n"
        'CoordinateSpace Begin\nDatum = "GDA94"\nProjection = "MGA54"\nCoordinateType = EN\nCoordinateSpace End\n'
        f"RasterInfo Begin\nCellType = IEEE4ByteReal\nNrOfLines = {HEIGHT}\nNrOfCellsPerLine = {WIDTH}\n"
        "NrOfBands = 1\nCellInfo Begin\nXdimension = 100\nYdimension = 100\nCellInfo End\n"
        f"RegistrationCoord Begin\nEastings = {WEST}\nNorthings = {NORTH}\nRegistrationCoord End\n"
        "RasterInfo End\nDatasetHeader End\n"
    )
    np.testing.assert_array_equal(on_grid(tmp_path / "a.ers")[""], PATTERN)


@pytest.mark.parametrize("kind", ["netCDF", 2, 3])
def test_variables_packed_and_south_up(tmp_path, kind):
    data, file = dataset(mag=HOLED, grav=PATTERN / 2 + 10), tmp_path / "a"
    packing = {"grav": {"dtype": "i2", "scale_factor": 0.5, "add_offset": 10.0, "_FillValue": -1}}
    if kind == "netCDF":
        data.to_netcdf(file := tmp_path / "a.nc", engine="scipy", encoding=packing)
    else:
        data.to_zarr(file, zarr_format=kind, consolidated=False, encoding=packing)
    np.testing.assert_equal(on_grid(file), {"mag": HOLED, "grav": PATTERN / 2 + 10})
    np.testing.assert_equal(on_grid(file, variables=["mag"]), {"": HOLED})
    with pytest.raises(InputError, match="Did you mean 'grav'"):
        on_grid(file, variables=["gravity"])


def test_zarr_fill_value_of_zero_leaves_zeros(tmp_path):
    zero = {"mag": {"_FillValue": 0}}
    dataset(mag=PATTERN).to_zarr(tmp_path / "a.zarr", zarr_format=2, consolidated=False, encoding=zero)
    np.testing.assert_array_equal(on_grid(tmp_path / "a.zarr")[""], PATTERN)


def test_uneven_zarr_axis_is_refused(tmp_path):
    dataset(mag=PATTERN).isel(x=[0, 1, 2, 9]).to_zarr(tmp_path / "a.zarr", consolidated=False)
    with pytest.raises(InputError, match="'x' is not evenly spaced"):
        on_grid(tmp_path / "a.zarr")


def test_imagery_has_a_layer_for_each_band_and_alpha_masks_them(survey):
    colours = np.stack([PATTERN, PATTERN + 1, PATTERN + 2, 255 * ~np.isnan(HOLED)]).astype("u1")
    file = survey.folder / survey.raster("a.tif", colours, photometric="RGB", alpha="YES")
    np.testing.assert_equal(on_grid(file), {"1": HOLED, "2": HOLED + 1, "3": HOLED + 2})
    np.testing.assert_equal(on_grid(file, variables=["2"]), {"": HOLED + 1})


@pytest.mark.parametrize(
    ("placed", "cause"),
    [
        ({"crs": None}, "states no CRS"),
        ({"crs": "EPSG:4326"}, "not degrees"),
        ({"transform": None}, "not georeferenced"),
    ],
)
def test_misplaced_rasters_are_named_with_cause(survey, placed, cause):
    with pytest.raises(InputError, match=rf"a\.tif: .*{cause}"):
        on_grid(survey.folder / survey.raster("a.tif", PATTERN, **placed))


def test_a_glob_reads_arcinfo_grids_in_a_folder_or_an_archive(survey):
    write_arcinfo(survey.folder / "grids/k", PATTERN)
    write_arcinfo(survey.folder / "grids/th", PATTERN + 1)
    shutil.make_archive(survey.folder / "all", "zip", survey.folder / "grids")
    source = {"kind": "raster", "crs": CRS}
    cube = survey.cube(loose=source | {"path": "grids/*"}, packed=source | {"path": "all.zip/*"})
    for name in ("loose", "packed"):
        np.testing.assert_array_equal([cube[f"{name}_k"], cube[f"{name}_th"]], [PATTERN, PATTERN + 1])


def test_a_cube_reads_back_as_a_source_and_facts_say_what_was_understood(survey):
    write_geosoft(survey.folder / "mag.grd", HOLED)
    coded = survey.raster("coded.tif", np.nan_to_num(HOLED, nan=-9999), TRANSFORM)
    survey.cube(mag={"kind": "raster", "path": "mag.grd", "crs": CRS}, coded={"kind": "raster", "path": coded})
    release = survey.run()
    mag, coded = (release.manifest["sources"][name]["files"][0] for name in ("mag", "coded"))
    assert (mag["format"], mag["crs"], mag["pixel_metres"]) == ("Geosoft", "GDA94 / MGA zone 54", 100)
    assert (coded["declared_codes"], coded["found_codes"], coded["zero_fill"]) == ([], [-9999], False)
    shutil.copytree(release.path / "cube.zarr", survey.folder / "cube.zarr")
    cube = survey.cube(again={"kind": "raster", "path": "cube.zarr", "variable": "mag"})
    for name in ("mag", "coded", "again"):
        np.testing.assert_array_equal(cube[name], HOLED)


def whole(file, scratch, **options):
    (band,) = open_bands(SAMPLES / file, scratch, **options)
    return band, band.read(band.whole)


@needs_real_data
@pytest.mark.parametrize("name", ["byte", "short", "long", "float", "double", "compress", "order", "rotate"])
def test_real_geosoft_matches_its_reference(tmp_path, name):
    with rasterio.open(SAMPLES / "geosoft-harmonica/om_expected.nc") as reference:
        expected = reference.read(1)
    band, values = whole(f"geosoft-harmonica/om_{name}.grd", tmp_path, crs=CRS)
    np.testing.assert_allclose(values, expected, atol={"byte": 0.2, "short": 1e-3}.get(name, 1e-5))
    # The sidecar of the rotated grid puts the 500th node along the first row at these coordinates.
    far = (434.01270189221935, -274) if name == "rotate" else (501, -24)
    np.testing.assert_allclose(rasterio.transform.xy(rasterio.Affine(*band.transform), 48, 500), far)


@needs_real_data
def test_real_geosoft_survey(tmp_path):
    band, plain = whole("geosoft-cprm/test_uncompressed.grd", tmp_path)
    np.testing.assert_array_equal(whole("geosoft-cprm/test_compressed.grd", tmp_path)[1], plain)
    assert (System(band.crs).to_epsg(), sorted(plain.shape)) == (4326, [251, 286])
    np.testing.assert_allclose([np.nanmin(plain), np.nanmax(plain)], [-268.11, 259.94], atol=0.01)
    with pytest.raises(InputError, match="truncated"):
        whole("geosoft-harmonica/incomplete_grid.grd", tmp_path, crs=CRS)


@needs_real_data
def test_real_text_grids_match_their_text(tmp_path):
    for name in ("surfer-6-ascii.grd", "surfer-6-ascii-tiny.grd"):
        words = (SAMPLES / "surfer" / name).read_text().split()
        values = whole(f"surfer/{name}", tmp_path, crs=CRS)[1]
        np.testing.assert_array_equal(values[::-1].ravel(), np.array(words[9:], "f4"))
    band, values = whole("gxf/brtpgrd.gxf", tmp_path)
    written = np.array((SAMPLES / "gxf/brtpgrd.gxf").read_text().partition("#GRID")[2].split(), "f4")
    np.testing.assert_array_equal(values[::-1].ravel(), np.where(written < -1e31, np.nan, written))
    assert rasterio.transform.xy(rasterio.Affine(*band.transform), 706, 0) == (440800, 4118600)
    assert "NAD27 / UTM zone 13N" in band.crs


@needs_real_data
def test_real_binary_grids_match_their_bytes(tmp_path):
    values = whole("surfer/WDS1_Si_TAP_Quant.grd", tmp_path, crs=CRS)[1]
    written = np.fromfile(SAMPLES / "surfer/WDS1_Si_TAP_Quant.grd", "<f8", offset=100)
    np.testing.assert_array_equal(values[::-1].ravel(), written.astype("f4"))
    with xr.open_dataset(SAMPLES / "ga-netcdf/gravity.nc", engine="scipy") as reference:
        np.testing.assert_array_equal(whole("ga-netcdf/gravity.nc", tmp_path)[1], reference.Band1[::-1])
    band, values = whole("ga-netcdf/test_grid.nc", tmp_path)
    with rasterio.open(SAMPLES / "ga-netcdf/test_grid.nc") as reference:
        np.testing.assert_array_equal(values, reference.read(1, masked=True).filled(np.nan))
    assert (band.unit, values.shape, np.isnan(values).sum()) == ("nT", (178, 79), 3037)
