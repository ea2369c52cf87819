from dataclasses import replace

import numpy as np
import pytest
import rasterio
from pyproj import Transformer
from rasterio import Affine
from rasterio.warp import Resampling, reproject
from support import CELL, CRS, HEIGHT, NORTH, SOUTH, TRANSFORM, WEST, WIDTH, field

from gossan.datasets.rasters import Band, open_bands
from gossan.grid import Grid, Window
from gossan.sources import warp as warping
from gossan.sources.warp import footprint, touches, warp

GRID = Grid(CRS, CELL, WEST, NORTH, HEIGHT, WIDTH, 32)
PACIFIC = Grid("EPSG:32760", 5000, 600_000, 8_300_000, HEIGHT, WIDTH, 32)
POLE = Grid("EPSG:3031", 20_000, -905_000, 705_000, HEIGHT, WIDTH, 32)
GREENWICH = Grid("EPSG:32631", 5000, 100_000, 5_800_000, HEIGHT, WIDTH, 32)
MERCATOR = 20037508.342789244
TURNED = TRANSFORM @ Affine.translation(20, -25) @ Affine.rotation(30)
DEGREES = Affine(0.002, 0, 139.97, 0, -0.002, -29.83)


def band_of(survey, values, transform=TRANSFORM, crs=CRS, name="a.tif"):
    return open_bands(survey.folder / survey.raster(name, values, transform, crs), survey.folder, nodata=[])[0]


def pixel_centres(transform, shape):
    rows, columns = np.indices(shape) + 0.5
    return transform @ (columns, rows)


def by_gdal(band, resampling):
    out = np.full(GRID.whole.shape, np.nan, "f4")
    with rasterio.open(band.file) as raster:
        placed = {"dst_transform": TRANSFORM, "dst_crs": CRS, "dst_nodata": np.nan}
        reproject(rasterio.band(raster, 1), out, resampling=resampling, **placed)
    return out


@pytest.mark.parametrize("nudge", [0, 0.004])
def test_a_raster_on_the_grid_passes_unchanged(survey, nudge):
    band = band_of(survey, field(0), TRANSFORM @ Affine.translation(nudge, -nudge))
    np.testing.assert_array_equal(warp(band, GRID, GRID.whole), field(0))


def test_south_up_is_flipped_exactly(survey):
    band = band_of(survey, field(0)[::-1], Affine(CELL, 0, WEST, 0, CELL, SOUTH))
    np.testing.assert_array_equal(warp(band, GRID, GRID.whole), field(0))


def test_coarsening_averages_what_is_valid(survey):
    values = field(0, sigma=0.5, shape=(HEIGHT * 5, WIDTH * 5))
    values[::5, ::5] = np.nan
    expected = np.nanmean(values.reshape(HEIGHT, 5, WIDTH, 5), axis=(1, 3))
    band = band_of(survey, values, TRANSFORM @ Affine.scale(0.2))
    np.testing.assert_allclose(warp(band, GRID, GRID.whole), expected, atol=1e-5)


def test_coarsening_classes_takes_the_mode(survey):
    units = np.random.default_rng(0).integers(0, 9, (HEIGHT, WIDTH), "u1") * 10
    values = units.repeat(3, 0).repeat(3, 1)
    values[1::3] = 7  # every cell's centre
    band = band_of(survey, values, TRANSFORM @ Affine.scale(1 / 3))
    np.testing.assert_array_equal(warp(band, GRID, GRID.whole, classes=True), units)


def test_the_mode_is_found_among_many_classes(survey):
    values = np.arange(900, dtype="i2").reshape(30, 30)
    values[-1] = 5000
    band = band_of(survey, values, TRANSFORM @ Affine.scale(1 / 30))
    assert warp(band, GRID, Window(0, 0, 1, 1), classes=True) == 5000


def test_averaging_matches_gdal(survey):
    band = band_of(survey, field(0, 1, (300, 300)), TRANSFORM @ Affine.translation(-1.3, -2.1) @ Affine.scale(0.37))
    np.testing.assert_allclose(warp(band, GRID, GRID.whole), by_gdal(band, Resampling.average), atol=1e-4)


@pytest.mark.parametrize(("transform", "crs"), [(DEGREES, "EPSG:4283"), (TURNED @ Affine.scale(2.5), CRS)])
def test_refining_matches_gdal(survey, transform, crs):
    band = band_of(survey, field(0, shape=(30, 40)), transform, crs)
    ours, theirs = warp(band, GRID, GRID.whole), by_gdal(band, Resampling.bilinear)
    assert np.isnan(ours).mean() < 0.8
    assert (np.isnan(ours) != np.isnan(theirs)).mean() < 0.002
    assert np.nanmax(np.abs(ours - theirs)) < 0.01
    nearest, theirs = warp(band, GRID, GRID.whole, classes=True), by_gdal(band, Resampling.nearest)
    assert (np.nan_to_num(nearest) != np.nan_to_num(theirs)).mean() < 0.02


@pytest.mark.parametrize("scale", [0.3, 1, 3])
def test_a_rotated_plane_stays_a_plane(survey, scale):
    transform = TRANSFORM @ Affine.translation(30, -70) @ Affine.rotation(30) @ Affine.scale(scale)
    x, y = pixel_centres(transform, (int(200 / scale),) * 2)
    band = band_of(survey, ((x - WEST) + 2 * (y - NORTH)).astype("f4"), transform)
    x, y = pixel_centres(TRANSFORM, (HEIGHT, WIDTH))
    np.testing.assert_allclose(warp(band, GRID, GRID.whole)[:, 5:], ((x - WEST) + 2 * (y - NORTH))[:, 5:], atol=4)


def smooth_on_earth(crs, x, y):
    longitude, latitude = np.radians(Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y))
    return (100 * np.cos(latitude) * np.sin(longitude + 0.5) + 50 * np.sin(latitude)).astype("f4")


@pytest.mark.parametrize(
    ("grid", "crs", "west", "turn"),
    [(grid, "EPSG:4326", west, 360) for grid in (PACIFIC, GREENWICH, POLE) for west in (-180, 0)]
    + [(PACIFIC, "EPSG:3857", -MERCATOR, 2 * MERCATOR)],
)
def test_world_rasters_have_no_seam(survey, grid, crs, west, turn):
    transform = Affine(turn / 720, 0, west, 0, -turn / 720, turn / 4)
    band = band_of(survey, smooth_on_earth(crs, *pixel_centres(transform, (360, 720))), transform, crs)
    expected = smooth_on_earth(grid.crs, *pixel_centres(Affine(*grid.transform), grid.whole.shape))
    np.testing.assert_allclose(warp(band, grid, grid.whole), expected, atol=0.5)
    assert footprint(band, grid) == grid.whole


def test_nothing_is_read_from_across_a_sinusoidal_world(survey):
    crs, transform = "ESRI:54008", Affine(MERCATOR / 360, 0, -MERCATOR, 0, -MERCATOR / 360, 0)
    band = band_of(survey, smooth_on_earth(crs, *pixel_centres(transform, (90, 720))), transform, crs)
    expected = smooth_on_earth(PACIFIC.crs, *pixel_centres(Affine(*PACIFIC.transform), PACIFIC.whole.shape))
    found = warp(band, PACIFIC, PACIFIC.whole)
    assert np.nanmax(abs(found - expected)) < 0.5
    assert np.isnan(found).sum(axis=1).max() <= 2
    assert footprint(band, PACIFIC) == PACIFIC.whole


def test_a_far_finer_source_is_read_once_and_in_pieces(survey, monkeypatch):
    values = field(0, 0, (800, 800))
    band, grid = band_of(survey, values, TRANSFORM @ Affine.scale(1 / 40)), replace(GRID, height=20, width=20)
    sizes, read = [], Band.read
    monkeypatch.setattr(warping, "MOST_PIXELS", 100_000)
    monkeypatch.setattr(Band, "read", lambda *given: sizes.append(np.prod(given[1].shape)) or read(*given))
    expected = values.reshape(20, 40, 20, 40).mean(axis=(1, 3))
    np.testing.assert_allclose(warp(band, grid, grid.whole), expected, atol=1e-5)
    assert max(sizes) <= 100_000
    assert sum(sizes) < 1.5 * values.size


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(
    ("transform", "crs"),
    [(DEGREES @ Affine.scale(0.3), "EPSG:4283"), (TURNED @ Affine.scale(0.4), CRS), (TURNED @ Affine.scale(3), CRS)],
)
def test_tile_size_changes_nothing(survey, transform, crs, classes):
    values = np.where(field(1, shape=(150, 150)) > 1, np.nan, np.rint(3 * field(0, shape=(150, 150))))
    band = band_of(survey, values, transform, crs)
    expected = warp(band, GRID, GRID.whole, classes)
    valid = np.count_nonzero(~np.isnan(expected))
    assert np.count_nonzero(~np.isnan(expected[footprint(band, GRID).within(GRID.whole)])) == valid > 500
    for tile in [*replace(GRID, tile=13).tiles(), *GRID.tiles()]:
        np.testing.assert_array_equal(warp(band, GRID, tile, classes), expected[tile.within(GRID.whole)])


def test_a_raster_elsewhere_leaves_gaps(survey):
    band = band_of(survey, field(0), TRANSFORM @ Affine.translation(500.5, 0))
    assert not touches(band, GRID, GRID.whole)
    assert not all(footprint(band, GRID).shape)
    assert np.isnan(warp(band, GRID, GRID.whole)).all()
