"""Terciles of Cu, Zn and Ni from the XRD minerals of USGS Data Series 801 soils, whole states held out.

The default grade model and an untuned forest get the same folds and minerals. These are soils, not core.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict

from benchmarks.projects import REAL_DATA
from gossan.models.grades.classifier import GradeClassifier
from gossan.models.grades.model import Classes, class_of

FILE = REAL_DATA / "usgs-ds801-soils" / "Chorizon_soil.csv"
ELEMENTS = ("Cu", "Zn", "Ni")


def soils() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mineral fractions, grades in ppm and states, at sites with minerals and a numeric Cu."""
    table = pd.read_csv(FILE, dtype=str)
    minerals = table.loc[:, "C_Quartz":"C_Amorph"].replace("N.D.", "0").apply(pd.to_numeric, errors="coerce")
    grades = table[[f"C_{element}" for element in ELEMENTS]].apply(pd.to_numeric, errors="coerce")
    kept = minerals["C_Quartz"].notna() & grades["C_Cu"].notna()
    return minerals[kept].fillna(0).to_numpy("f4") / 100, grades[kept].to_numpy(), table["StateID"][kept].to_numpy()


def terciles(grades: np.ndarray) -> list[Classes]:
    return [Classes(tuple(Classes((100 / 3, 200 / 3), percentiles=True).cutoffs(column))) for column in grades.T]


def default_calls(minerals: np.ndarray, grades: np.ndarray, states: np.ndarray) -> np.ndarray:
    X, calls = np.repeat(minerals[:, None], 5, axis=1), np.empty(grades.shape, int)  # a site has no neighbours
    for train, test in GroupKFold(5).split(X, groups=states):
        calls[test] = GradeClassifier(terciles(grades)).fit(X[train], grades[train], states[train]).predict(X[test])
    return calls


def accuracies() -> Iterator[tuple[str, float, float]]:
    minerals, grades, states = soils()
    calls = default_calls(minerals, grades, states)
    for element, classes, column, ours in zip(ELEMENTS, terciles(grades), grades.T, calls.T, strict=True):
        truth, known = class_of(column, np.array(classes.bounds)), ~np.isnan(column)
        forest = RandomForestClassifier(random_state=0)
        theirs = cross_val_predict(forest, minerals[known], truth[known], groups=states[known], cv=GroupKFold(5))
        yield element, np.mean((ours == truth)[known]), np.mean(theirs == truth[known])


if __name__ == "__main__":
    if not FILE.exists():
        print(f"The soils need {FILE}")
    else:
        for element, ours, theirs in accuracies():
            print(f"{element} terciles in soils, states held out: accuracy {ours:.3f}, and the forest's {theirs:.3f}")
