"""Gap codes that a raster uses without declaring them. Only unmistakable ones are accepted."""

import numpy as np

IMPOSSIBLE = 1e30  # beyond any measurement; covers -1e32, 1.70141e38 and the limits of float32
USUAL_CODES = (
    -99, -99.9, -99.99, -999, -999.25, -999.9, -999.99, -9999, -9999.9, -9999.99, -32767, -32768, -99999,
    -99999.9, -999999, -9999999, -99999999, -999999999, -2147483648, -1e10, -1e12, -1e20, -1e30,
    9999, 32767, 65535, 99999, 999999, 9999999, 2147483647, 4294967295, 1e10, 1e20, 1e30,
)  # fmt: skip
INLET = 4  # pixels from its middle to its shore
BAY = 4  # mean spacings of detections from its middle to its shore; narrower ones count as surveyed
SPECK = 4  # pixels in the usual patch of detections, at most
SPIKE = 20  # times as common as the values nearest to it


def undeclared_codes(sample: np.ndarray) -> list[float]:
    """The usual codes that cannot be measurements in a raster like this sample, whether or not it has them."""
    values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    usual = np.array(USUAL_CODES, np.float32)
    ordinary = ~np.isin(values, usual)
    if not ordinary.any():
        return [float(code) for code in usual if code < 0]
    data, data_counts = values[ordinary], counts[ordinary]
    fractional = (data % 1 != 0).mean() > 0.5
    codes = []
    for code in usual:
        nearest = _nearest(data, code)
        gaps = np.abs(data[nearest] - code)
        beyond = not data[0] < code < data[-1]
        isolated = beyond and gaps.min() > 2 * np.ptp(data[nearest])
        spike = counts[values == code].sum() >= max(SPIKE * _usual_count(data[nearest], data_counts[nearest]), 3)
        if isolated or (code < 0 and spike) or (code <= -999 and (beyond or fractional)):
            codes.append(float(code))
    return codes


def may_have_zero_fill(sample: np.ndarray) -> bool:
    """Whether zero is far too common among otherwise continuous values."""
    if (zeros := np.count_nonzero(sample == 0)) < SPIKE:
        return False
    values, counts = np.unique(sample[~np.isnan(sample) & (sample != 0)], return_counts=True)
    return len(values) > 64 and bool(zeros >= SPIKE * np.median(counts))


def zero_fill(values: np.ndarray) -> np.ndarray | None:
    """The zeros that pad a survey out to its rectangle, if it has them.

    Fill reaches the raster's edge, and the survey ends abruptly against it along a simple outline.
    Real zeros do otherwise: densities and thicknesses taper to them, and detections are speckled among them.
    """
    from scipy import ndimage

    regions = ndimage.label(np.pad((values == 0) | np.isnan(values), 1, constant_values=True))[0]
    outside = (regions == regions[0, 0])[1:-1, 1:-1]
    fill = outside & (values == 0)
    survey = ~np.isnan(values) & (values != 0)
    shore = ndimage.binary_dilation(fill) & survey
    if not shore.any() or 2 * fill.sum() < shore.sum():
        return None
    if shore.sum() > 0.2 * survey.sum():
        return _beyond_detections(survey, fill)
    if min((values > 0).sum(), (values < 0).sum()) > 0.01 * survey.sum():
        return fill  # a field of both signs crosses zero, and never rests on it
    inland = ndimage.binary_dilation(fill, iterations=3) & ~ndimage.binary_dilation(fill, iterations=2) & survey
    abrupt = inland.any() and np.median(np.abs(values[shore])) > 0.6 * np.median(np.abs(values[inland]))
    if not abrupt:
        return None
    return fill & ~_outline(survey) if ((values == 0) & ~outside).any() else fill


def _beyond_detections(detected: np.ndarray, zeros: np.ndarray) -> np.ndarray | None:
    """The fill round a sparse survey: the zeros beyond its outermost detections, if luck cannot explain so many."""
    from scipy import ndimage

    patches = np.bincount(ndimage.label(detected, np.ones((3, 3)))[0].ravel())[1:]
    if np.median(patches) > SPECK:
        return None
    count = detected.sum()
    reach = round(BAY * np.sqrt(detected.size / count))
    voids = ndimage.label(ndimage.distance_transform_edt(np.pad(~detected, reach + 1, constant_values=True)) > reach)[0]
    beyond = (ndimage.distance_transform_edt(voids != voids[0, 0]) < reach - 1)[(slice(reach + 1, -reach - 1),) * 2]
    fill = beyond & zeros
    # Detections strewn over the whole raster leave a fringe of under 3 / √count of the ground that they span.
    return fill if fill.sum() > 6 / np.sqrt(count) * (~beyond).sum() else None


def _outline(survey: np.ndarray) -> np.ndarray:
    """The survey with its inlets closed. Where zero is also a measurement, they are likelier that than fill."""
    from scipy import ndimage

    side = 2 * INLET + 1
    closed = ndimage.minimum_filter(ndimage.maximum_filter(np.pad(survey, INLET), side), side)
    return ndimage.binary_fill_holes(closed[INLET:-INLET, INLET:-INLET])


def _usual_count(values: np.ndarray, counts: np.ndarray) -> float:
    """How often one value would occur among these neighbours. In continuous data, that is far less than once."""
    steps = np.diff(values.astype(float))
    return float(np.median(counts) * (steps.min() / steps.mean() if len(steps) else 1))


def _nearest(ordered: np.ndarray, value: float) -> slice:
    middle = int(np.searchsorted(ordered, value))
    return slice(max(middle - 8, 0), middle + 8)
