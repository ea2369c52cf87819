import numpy as np
import pytest

from gossan.features.surface import SPECTRAL, fit_floor, ratio, roughness, slope

ROWS, COLUMNS = np.indices((20, 30))

# The middle of each band, in µm.
THEMATIC_MAPPER = {"B1": 0.485, "B2": 0.56, "B3": 0.66, "B4": 0.83, "B5": 1.65, "B7": 2.215}
WAVELENGTHS = {
    "aster": {"B1": 0.56, "B2": 0.66, "B3": 0.82, "B4": 1.65, "B5": 2.165, "B6": 2.205, "B7": 2.26},
    "landsat_tm": THEMATIC_MAPPER,
    "landsat_etm": THEMATIC_MAPPER,
    "landsat_oli": {"B2": 0.48, "B3": 0.56, "B4": 0.655, "B5": 0.865, "B6": 1.61, "B7": 2.2},
    "sentinel2": {"B2": 0.49, "B3": 0.56, "B4": 0.665, "B8": 0.84, "B11": 1.61, "B12": 2.19},
}
SKETCHED_SPECTRA = {
    "iron_oxide": ([0.45, 0.55, 0.7, 2.5], [0.05, 0.08, 0.4, 0.4]),
    "hydroxyl": ([0.45, 2.1, 2.2, 2.3], [0.7, 0.7, 0.3, 0.7]),
}


@pytest.mark.parametrize("sensor", SPECTRAL)
def test_each_index_answers_to_its_own_mineral_alone(sensor):
    for index, bands in SPECTRAL[sensor].items():
        for mineral, spectrum in SKETCHED_SPECTRA.items():
            value = ratio(*(np.interp([WAVELENGTHS[sensor][band]], *spectrum) for band in bands), 0.01).item()
            assert value > 1.8 if mineral == index else value == 1


def test_a_ratio_stays_bounded_where_its_denominator_is_noise():
    potassium = np.array([2, 2, 2, 2, 1e-6, 0, -0.1, np.nan, 2])
    thorium = np.array([10, 10, -1, np.nan, 1, 1, 1, 1, 0])
    np.testing.assert_allclose(ratio(thorium, potassium, fit_floor(potassium)), [5, 5, 0, np.nan, 5, 5, 5, np.nan, 0])
    assert np.isnan(ratio(np.ones(3), np.zeros(3), fit_floor(np.zeros(3)))).all()


def test_a_tilted_plane_has_its_slope_and_no_roughness():
    plane = 3000 + 30 * (0.3 * COLUMNS - 0.4 * ROWS)
    np.testing.assert_allclose(slope(plane, 30), np.degrees(np.arctan(0.5)), rtol=1e-6)
    np.testing.assert_allclose(roughness(plane), 0, atol=1e-4)


def test_rough_ground_matches_sobel_and_least_squares():
    from scipy.ndimage import sobel

    ground = np.random.default_rng(0).normal(500, 20, ROWS.shape)
    expected = np.degrees(np.arctan(np.hypot(sobel(ground, 0), sobel(ground, 1)) / 80))[1:-1, 1:-1]
    np.testing.assert_allclose(slope(ground, 10), expected, atol=1e-3)
    terms = np.column_stack([np.ones(9), ROWS[:3, :3].ravel(), COLUMNS[:3, :3].ravel()])
    squares = np.linalg.lstsq(terms, ground[4:7, 9:12].ravel())[1].item()
    assert roughness(ground)[4, 9] == pytest.approx(np.sqrt(squares / 9), rel=1e-5)
    ground[5, 5] = np.nan
    assert np.isnan(slope(ground, 10)).sum() == np.isnan(roughness(ground)).sum() == 9
