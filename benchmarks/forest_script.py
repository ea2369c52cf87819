"""The peer of a `core_grades` job: scikit-learn's forest for each element, on every core, with down-hole context."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import DBSCAN
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, ShuffleSplit, cross_val_score

folder, validated = Path(sys.argv[1]), "validated" in sys.argv[2:]
scans = pl.read_parquet(folder / "scans-archive.parquet").fill_nan(0)
minerals = pl.col(pl.Float32)
context = minerals.rolling_mean(11, center=True, min_samples=1).over("hole").clip(0).round(4).name.suffix(" nearby")
X = scans.select(minerals, context).to_numpy(order="c")

collars = pl.read_csv(folder / "collars.csv")
collars = collars.select("hole", prospect=DBSCAN(2000, min_samples=1).fit_predict(collars.select("x", "y").to_numpy()))
predictions = scans.select("hole", "depth_from")
assays = predictions.with_row_index().join(pl.read_csv(folder / "assays.csv"), ["hole", "depth_from"])
assays = assays.join(collars, "hole")
known = X[assays["index"]]

for grades in assays.select(pl.col("^.*_ppm$")):
    top = np.asarray(grades > grades.quantile(0.9))
    forest = RandomForestClassifier(class_weight="balanced", n_jobs=-1, random_state=0)
    if validated:
        cross_val_score(forest, known, top, groups=assays["prospect"], cv=GroupKFold(4), scoring="balanced_accuracy")
        cross_val_score(forest, known, top, cv=ShuffleSplit(1, train_size=0.6, test_size=0.2, random_state=0))
    probability = forest.fit(known, top).predict_proba(X)[:, 1]
    predictions = predictions.with_columns(pl.Series(grades.name.replace("ppm", "probability"), probability))
predictions.write_parquet(folder / "forest.parquet")
