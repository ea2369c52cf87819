"""Log-ratios of concentrations, for a table of samples or for grids.

Concentrations are parts of a whole, so one rising makes the others fall. Their log-ratios are free of that.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from gossan.features import geochemistry
from gossan.features.labelled import described, with_gaps

Parts = TypeVar("Parts", xr.DataArray, xr.Dataset, pd.DataFrame)


def centred_log_ratios(parts: Parts, dim: str = "element", *, elements: Sequence[str] | None = None) -> Parts:
    """The natural log of each concentration over the geometric mean of all. A gap in one is a gap in all.

    Parameters
    ----------
    parts : DataFrame, GeoDataFrame, Dataset or DataArray
        Positive concentrations in one unit, as columns, as variables, or along `dim`. Lazy grids stay lazy.
    dim : str
        A `DataArray`'s dimension of elements.
    elements : list of str, optional
        The parts to use. Default: all; in a table, those that `read_geochem` read, or else every column of numbers.

    Returns
    -------
    DataFrame, GeoDataFrame, Dataset or DataArray
        The same kind of object, with the same places, and a ratio without unit in the place of each part.

    References
    ----------
    Aitchison (1986), The Statistical Analysis of Compositional Data.

    Examples
    --------
    >>> import pandas as pd
    >>> from gossan import features
    >>> features.centred_log_ratios(pd.DataFrame({"Cu": [400], "Zn": [100]})).round(2)
         Cu    Zn
    0  0.69 -0.69
    """
    return _log_ratios(parts, dim, elements, geochemistry.clr, fewer=0)


def isometric_log_ratios(parts: Parts, dim: str = "element", *, elements: Sequence[str] | None = None) -> Parts:
    """Pivot coordinates: each concentration but the last, against those that follow it.

    Parameters
    ----------
    parts, dim, elements
        As for `centred_log_ratios`. The order of the elements matters.

    Returns
    -------
    DataFrame, GeoDataFrame, Dataset or DataArray
        The same kind of object, with one part fewer. Each ratio is named for its leading element, and has no unit.

    References
    ----------
    Egozcue and others (2003), Mathematical Geology 35, 279-300.

    Examples
    --------
    >>> import pandas as pd
    >>> from gossan import features
    >>> features.isometric_log_ratios(pd.DataFrame({"Cu": [400], "Zn": [100]})).round(2)
         Cu
    0  0.98
    """
    return _log_ratios(parts, dim, elements, geochemistry.ilr, fewer=1)


def _log_ratios(
    parts: Any, dim: str, elements: Sequence[str] | None, kernel: Callable[[np.ndarray], np.ndarray], fewer: int
) -> Any:
    if isinstance(parts, pd.DataFrame):
        names = list(elements or _concentrations(parts))
        _require_two(len(names))
        ratios = kernel(parts[names].to_numpy(float, na_value=np.nan).T)
        table = parts.select_dtypes("geometry") if hasattr(parts, "crs") else parts[[]]
        table = table.assign(**dict(zip(names, ratios, strict=False)))
        table.attrs = {}
        return table
    if isinstance(parts, xr.Dataset):
        chosen = parts[list(elements or parts.data_vars)]
        if len(units := {each.attrs["units"] for each in chosen.values() if "units" in each.attrs}) > 1:
            raise ValueError(f"The parts must have one unit, but have {', '.join(sorted(units))}.")
        return _log_ratios(chosen.map(with_gaps).to_dataarray(dim), dim, None, kernel, fewer).to_dataset(dim)
    ordered = with_gaps(parts.sel({dim: list(elements)}) if elements else parts).transpose(dim, ...)
    _require_two(len(ordered))
    kept = ordered[: len(ordered) - fewer]
    if ordered.chunks:
        data = ordered.data.rechunk({0: -1})
        meta = kernel(np.ones((len(ordered), *[0] * (data.ndim - 1)), data.dtype))
        ratios = data.map_blocks(kernel, chunks=((len(kept),), *data.chunks[1:]), meta=meta)
    else:
        ratios = kernel(ordered.to_numpy())
    return described(kept.copy(data=ratios).transpose(*parts.dims), None, parts.rio.grid_mapping)


def _concentrations(table: pd.DataFrame) -> list[str]:
    read = [name for name, unit in table.attrs.get("units", {}).items() if unit == "ppm" and name in table]
    return read or list(table.select_dtypes("number"))


def _require_two(count: int) -> None:
    if count < 2:
        raise ValueError("Log-ratios need two or more parts.")
