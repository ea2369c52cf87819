"""The truth is the analytic field of buried bodies, from Harmonica's forward models."""

from datetime import date

import harmonica
import numpy as np
import pytest
import rasterio
from pyproj import Proj
from support import SHARED, needs_real_data

from gossan.errors import InputError
from gossan.features.geomagnetism import Direction, field_direction, grid_bearing
from gossan.features.potential import Spectrum, fill

SPACING = 80.0, 50.0
ROWS, COLUMNS = np.indices((231, 170))
EAST, NORTH = COLUMNS * SPACING[0], -ROWS * SPACING[1]
BODY = [6200.0], [-5000.0], [-500.0]
OVER_BODY = 100, 77


def magnetic(inclination, declination, east=0, north=0, up=0):
    """The total-field anomaly of a sphere with induced magnetisation, in nT."""
    unit = np.array(harmonica.magnetic_angles_to_vec(1, inclination, declination))
    places = EAST + east, NORTH + north, np.full(EAST.shape, float(up))
    field = harmonica.dipole_magnetic(places, BODY, tuple(1e9 * unit[:, None]), "b", parallel=False)
    return np.tensordot(unit, field, 1)


def true_gradient(*direction):
    east, north, up = (
        magnetic(*direction, **{axis: 0.5}) - magnetic(*direction, **{axis: -0.5}) for axis in ("east", "north", "up")
    )
    return east, north, -up


def assert_within(share, ours, truth):
    assert ours.dtype == np.float32
    assert np.nanmax(np.abs(ours - truth)) < share * np.abs(truth).max()


def test_derivatives_and_continuation_are_those_of_the_body():
    spectrum, (east, north, down) = Spectrum.of(magnetic(-55, 20), SPACING), true_gradient(-55, 20)
    gradient = spectrum.gradient()
    for ours, truth in zip(gradient, (east, north, down), strict=True):
        assert_within(0.003, ours, truth)
    assert_within(0.003, gradient.horizontal(), np.hypot(east, north))
    strength = np.sqrt(east**2 + north**2 + down**2)
    assert_within(0.003, gradient.analytic_signal(), strength)
    strong = strength > strength.max() / 100
    np.testing.assert_allclose(gradient.tilt()[strong], np.degrees(np.arcsin(down / strength))[strong], atol=0.3)
    assert_within(0.003, spectrum.upward(300), magnetic(-55, 20, up=300))
    assert_within(0.003, spectrum.residual(300), magnetic(-55, 20) - magnetic(-55, 20, up=300))
    second = magnetic(-55, 20, up=1) - 2 * magnetic(-55, 20) + magnetic(-55, 20, up=-1)
    assert_within(0.001, spectrum.vertical_derivative(2), second)


def test_the_vertical_derivative_of_gravity_peaks_over_a_dense_body():
    places = EAST, NORTH, np.zeros(EAST.shape)
    pull, tensor = (harmonica.point_gravity(places, BODY, [1e11], each, parallel=False) for each in ("g_z", "g_zz"))
    assert tensor[OVER_BODY] > 0
    assert_within(0.003, Spectrum.of(pull, SPACING).vertical_derivative(), tensor * 1e-4)  # Eötvös to mGal/m


@pytest.mark.parametrize("direction", [(-62, 8), (75, -30), (35, 120), (-20, -15)])
def test_reduction_gives_the_field_at_the_pole_and_is_never_applied_twice(direction):
    reduced = Spectrum.of(magnetic(*direction), SPACING).reduced_to_pole(Direction(*direction))
    assert_within(0.01, reduced.field(), magnetic(90, 0))
    assert_within(0.01, reduced.vertical_derivative(), true_gradient(90, 0)[2])
    np.testing.assert_array_equal(reduced.reduced_to_pole(Direction(*direction)).field(), reduced.field())


@pytest.mark.parametrize("direction", [(0, 0), (3, -10), (-10, 45)])
def test_reduction_near_the_equator_centres_the_anomaly_and_keeps_noise_down(direction):
    def reduced(values):
        return Spectrum.of(values, SPACING).reduced_to_pole(Direction(*direction)).field()

    field = reduced(magnetic(*direction))
    np.testing.assert_allclose(np.unravel_index(field.argmax(), field.shape), OVER_BODY, atol=1)
    assert np.corrcoef(field.ravel(), magnetic(90, 0).ravel())[0, 1] > 0.8
    assert reduced(np.random.default_rng(0).standard_normal(EAST.shape)).std() < 5


def test_gaps_a_base_level_and_a_regional_slope_leave_no_artefacts():
    gaps = (ROWS + COLUMNS < 70) | (np.hypot(ROWS - 130, COLUMNS - 100) < 9) | (COLUMNS == 74) | (COLUMNS > 150)
    regional = 58_000 + 0.05 * EAST - 0.02 * NORTH
    spectrum = Spectrum.of(np.where(gaps, np.nan, magnetic(-55, 20) + regional), SPACING)
    east, north, down = true_gradient(-55, 20)
    for ours, truth in zip(spectrum.gradient(), (east + 0.05, north - 0.02, down), strict=True):
        np.testing.assert_array_equal(np.isnan(ours), gaps)
        assert_within(0.04, ours, truth)  # the worst is beside the missing column, which crosses the body
    assert_within(0.01, spectrum.upward(300) - regional.astype("f4"), magnetic(-55, 20, up=300))


def test_a_spike_does_not_ring_along_its_row_or_column():
    spectrum = Spectrum.of(1.0 * ((ROWS == 100) & (COLUMNS == 77)), SPACING).reduced_to_pole(Direction(-50, 30))
    for product in (spectrum.field(), *spectrum.gradient()):
        assert np.abs(product[np.hypot(ROWS - 100, COLUMNS - 77) > 30]).max() < 3e-3 * np.abs(product).max()


@needs_real_data
def test_derivatives_follow_those_that_the_survey_of_south_australia_publishes():
    def read(product):
        with rasterio.open(SHARED / f"data/curnamona/Magnetics/SA_TMI_VRTP{product}.tif") as file:
            values = file.read(1)
        return np.where(values == 0, np.nan, values)

    gradient = Spectrum.of(read(""), (178, 206)).gradient()
    for ours, product in ((gradient.down, "_1VD"), (gradient.tilt(), "_Tilt"), (gradient.analytic_signal(), "_AS")):
        both = np.isfinite(ours + read(product))
        assert np.corrcoef(ours[both], read(product)[both])[0, 1] > 0.9


def test_a_filled_hole_follows_the_surface_and_the_data_are_untouched():
    surface = (np.sin(ROWS / 25) * np.cos(COLUMNS / 30)).astype("f4")
    hole = np.hypot(ROWS - 45, COLUMNS - 90) < 10
    values = np.where(hole, np.nan, surface)
    fill(values)
    np.testing.assert_array_equal(values[~hole], surface[~hole])
    np.testing.assert_allclose(values, surface, atol=0.05)


@pytest.mark.parametrize("values", [np.full((4, 5), np.nan), np.full((1, 1), 3.0), np.array([[3, np.inf, 3]])])
def test_empty_and_tiny_grids_pass_through(values):
    np.testing.assert_allclose(Spectrum.of(values, SPACING).upward(100), np.where(values == 3, 3, np.nan))


def test_the_field_is_vertical_at_the_published_dip_poles_of_2020():
    assert field_direction("EPSG:4326", 162.87, 86.49, date(2020, 1, 1)).inclination > 89.9
    assert field_direction("EPSG:4326", 135.87, -64.08, date(2020, 1, 1)).inclination < -89.9
    with pytest.raises(InputError, match="1900 to 2029"):
        field_direction("EPSG:4326", 0, 0, date(1850, 1, 1))


@pytest.mark.parametrize(("crs", "place"), [("EPSG:28354", (143.8, -37)), ("EPSG:3112", (151, -34))])
def test_declination_is_measured_from_grid_north(crs, place):
    true = field_direction("EPSG:4326", *place, date(2020, 1, 1))
    assert 10 < true.declination < 14  # east, in south-eastern Australia
    convergence, projected = Proj(crs).get_factors(*place).meridian_convergence, Proj(crs)(*place)
    expected = true.inclination, true.declination - convergence
    assert field_direction(crs, *projected, date(2020, 1, 1)) == pytest.approx(expected, abs=0.01)
    assert grid_bearing(crs, *projected, 0) == pytest.approx(-convergence, abs=0.01)
