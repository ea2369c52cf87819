"""The peer for a whole run: the same features and model, in memory, in float32, on every core.

It checks nothing and writes only the score. Run it with a folder of `layer*.tif` and `deposits.csv`.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
import rasterio
from scipy.ndimage import gaussian_filter, zoom

SETTINGS = {
    "objective": "binary", "learning_rate": 0.05, "max_depth": 3, "num_leaves": 8, "feature_fraction": 0.25,
    "bagging_fraction": 0.6, "bagging_freq": 1, "lambda_l2": 10, "min_data_in_leaf": 5, "max_bin": 63, "verbosity": -1,
}  # fmt: skip
TREES, BACKGROUND, CELLS_AT_ONCE, FEATURES = 320, 4000, 250_000, 8


def near(values: np.ndarray, sigma: float = 3) -> np.ndarray:
    return gaussian_filter(values, sigma, truncate=3, mode="constant")


def wide(values: np.ndarray) -> np.ndarray:
    coarse = values.reshape(len(values) // 4, 4, -1, 4).mean(axis=(1, 3))
    return zoom(gaussian_filter(coarse, 2.5, truncate=3, mode="constant"), 4, order=1, mode="nearest", grid_mode=True)


def make_features(file: Path, pool: np.ndarray, out: np.ndarray) -> None:
    with rasterio.open(file) as raster:
        values = raster.read(1)
    levels = np.linspace(0, 1, 22)
    out[0] = np.interp(values, np.nanquantile(values.ravel()[pool], levels), levels)
    present, filled = (~np.isnan(values)).astype(np.float32), np.nan_to_num(out[0])
    with np.errstate(invalid="ignore", divide="ignore"):
        weight, wide_weight = near(present), wide(present)
        out[1], out[2], regional = (
            near(filled, 1.2) / near(present, 1.2),
            near(filled) / weight,
            wide(filled) / wide_weight,
        )
        out[3], out[4], out[5] = out[2] - regional, out[0] - out[2], out[0] - regional
        out[6] = np.sqrt(np.maximum(near(filled**2) / weight - out[2] ** 2, 0))
        out[7] = np.sqrt(np.maximum(wide(filled**2) / wide_weight - regional**2, 0))


def main(folder: Path) -> None:
    files = sorted(folder.glob("layer*.tif"))
    with rasterio.open(files[0]) as first:
        profile, shape = first.profile, first.shape
        sites = rasterio.transform.rowcol(
            first.transform, *np.loadtxt(folder / "deposits.csv", delimiter=",", skiprows=1).T
        )
    deposits = np.ravel_multi_index(sites, shape)
    pool = np.random.default_rng(0).choice(shape[0] * shape[1], 20_000, replace=False)
    features = np.empty((len(files), FEATURES, *shape), np.float32)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(make_features, files, [pool] * len(files), features))
    table = features.reshape(len(files) * FEATURES, -1)
    label = np.arange(len(deposits) + BACKGROUND) < len(deposits)
    weight = np.where(label, 1, len(deposits) / BACKGROUND)
    model = lightgbm.train(
        SETTINGS, lightgbm.Dataset(table[:, np.r_[deposits, pool[:BACKGROUND]]].T, label, weight=weight), TREES
    )
    parts = (table[:, start : start + CELLS_AT_ONCE].T for start in range(0, table.shape[1], CELLS_AT_ONCE))
    scores = np.concatenate([model.predict(np.ascontiguousarray(part), raw_score=True) for part in parts])
    with rasterio.open(folder / "script.tif", "w", **profile) as out:
        out.write(scores.reshape(shape).astype(np.float32), 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
