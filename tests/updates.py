"""Many kinds of damage and of growth, and a trial that puts one through a whole run.

A change takes an input as it was published, some `spare` data of the same survey, and a random generator. It returns
the input as it is tonight, or a list with one for each night.
"""

import copy
import shutil
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage
from support import CELL, CRS, HEIGHT, PLACED, WIDTH, Survey, centres, field

from gossan.errors import GossanError


class Mended(NamedTuple):
    """The input was first published with a fault, which is then corrected."""

    faulty: Any


def patch(rng, low=0.15, high=0.5):
    """A rectangle with this share of the grid."""
    height, width = (np.array([HEIGHT, WIDTH]) * rng.uniform(low, high) ** 0.5).astype(int)
    top, left = rng.integers(0, [HEIGHT - height + 1, WIDTH - width + 1])
    inside = np.zeros((HEIGHT, WIDTH), bool)
    inside[top : top + height, left : left + width] = True
    return inside


def noise(values, rng, size, sigma=1):
    return size * np.nanstd(values) * field(rng.integers(1e9), sigma)


def batch(table, rng, low=0.03, high=0.12):
    """Rows in a run, as a laboratory or a logger takes them."""
    count = int(len(table) * rng.uniform(low, high))
    return (np.arange(len(table)) - rng.integers(len(table))) % len(table) < count


def some(table, rng, share):
    return rng.random(len(table)) < share


def shuffled(table, column, rng, rows=slice(None)):
    values = table[column].to_numpy().copy()
    values[rows] = rng.permutation(values[rows])
    return table.assign(**{column: values})


def scaled(table, rows, factor, columns=("Cu_ppm",)):
    return table.assign(**{name: table[name] * np.where(rows, factor, 1) for name in columns})


def nights(data, step, count=4):
    return [data := step(data) for _ in range(count)]


def grown(table, spare, rng):
    return pd.concat([table, spare[: rng.integers(1, len(spare) + 1)]], ignore_index=True)


BOTH = ("Cu_ppm", "Zn_ppm")
ROWS_LOST = {
    "cut short": lambda t, _, r: t[: int(len(t) * r.uniform(0.3, 0.82))],
    "18% lost each night": lambda t, _, r: nights(t, lambda t: t.sample(frac=0.82, random_state=r)),
    "6% lost each night": lambda t, _, r: nights(t, lambda t: t.sample(frac=0.94, random_state=r)),
}
ASSAYS_BROKEN = ROWS_LOST | {
    "shuffled": lambda t, _, r: shuffled(t, "Cu_ppm", r),
    "a third shuffled": lambda t, _, r: shuffled(t, "Cu_ppm", r, some(t, r, 0.33)),
    "half blank": lambda t, _, r: t.assign(Cu_ppm=t.Cu_ppm.mask(some(t, r, 0.5))),
    "columns swapped": lambda t, _, r: t.assign(Cu_ppm=t.Zn_ppm, Zn_ppm=t.Cu_ppm),
    "a tenth in %": lambda t, _, r: scaled(t, some(t, r, 0.1), 1e-4),
    "a batch in ppb": lambda t, _, r: scaled(t, batch(t, r), 1e-3),
    "constant": lambda t, _, r: t.assign(Cu_ppm=t.Cu_ppm.median()),
    "shuffled, with new rows": lambda t, s, r: grown(shuffled(t, "Cu_ppm", r), s, r),
    "new rows in %": lambda t, s, r: pd.concat([t, scaled(s, True, 1e-4)]),
    "creeping scale": lambda t, _, r: nights(t, lambda t: scaled(t, True, 0.75)),
}
ASSAYS_SOUND = {
    "new rows": grown,
    "new rows each night": lambda t, s, r: [pd.concat([t, s[: len(s) * n // 3]]) for n in (1, 2, 3)],
    "a batch relevelled": lambda t, _, r: scaled(t, batch(t, r), r.uniform(0.6, 1.6), BOTH),
    "a batch assayed again": lambda t, _, r: scaled(t, batch(t, r), r.lognormal(0, 0.15, len(t)), BOTH),
    "a batch's units mended": lambda t, _, r: Mended(scaled(t, batch(t, r), 1e-3)),
    "sorted, with new rows": lambda t, s, r: grown(t, s, r).sort_values("Cu_ppm"),
    "a few withdrawn": lambda t, _, r: t[~batch(t, r, 0.005, 0.04)],
}
PLACES_BROKEN = {
    "northings shuffled": lambda t, _, r: shuffled(t, "y", r),
    "moved": lambda t, _, r: t.assign(x=t.x + CELL * r.uniform(4, 10)),
}
DAMAGE = {
    "raster": {
        "flipped": lambda v, _, r: v[::-1],
        "mirrored": lambda v, _, r: v[:, ::-1],
        "constant": lambda v, _, r: v * 0 + np.nanmean(v),
        "another file": lambda v, s, r: s,
        "shifted": lambda v, _, r: np.roll(v, r.integers(3, 12), r.integers(2)),
        "in feet": lambda v, _, r: v * 3.28,
        "negated": lambda v, _, r: -v,
        "a patch blank": lambda v, _, r: np.where(patch(r), np.nan, v),
        "a patch filled": lambda v, _, r: np.where(patch(r), 0, v),
        "a patch flipped": lambda v, _, r: np.where(patch(r), v[::-1, ::-1], v),
        "drowned in noise": lambda v, _, r: v + noise(v, r, 1.5),
        "creeping gaps": lambda v, _, r: [np.where(np.arange(WIDTH) < 5 * n, np.nan, v) for n in (1, 2, 3)],
        "creeping level": lambda v, _, r: [v + 0.4 * n * np.nanstd(v) for n in (1, 2, 3, 4)],
    },
    "geochem": ASSAYS_BROKEN | PLACES_BROKEN,
    "assays": ASSAYS_BROKEN,
    "lithology": ROWS_LOST
    | {
        "shuffled": lambda t, _, r: shuffled(t, "rock", r),
        "constant": lambda t, _, r: t.assign(rock=t.rock.mode()[0]),
    },
    "deposits": ROWS_LOST
    | PLACES_BROKEN
    | {
        "shuffled, and one more": lambda t, s, r: grown(shuffled(t, "y", r), s[:1], r),
    },
    "lines": ROWS_LOST | PLACES_BROKEN,
    "polygons": {"units shuffled": lambda t, _, r: shuffled(t, "unit", r), "cut short": ROWS_LOST["cut short"]},
}
GROWTH = {
    "raster": {
        "reflown": lambda v, _, r: v + noise(v, r, r.uniform(0.05, 0.3)),
        "a block reflown": lambda v, _, r: np.where(patch(r, 0.05), v + noise(v, r, r.uniform(0.1, 0.35)), v),
        "a block relevelled": lambda v, _, r: v + patch(r, 0.05) * np.nanstd(v) * r.uniform(-0.5, 0.5),
        "a survey added": lambda v, _, r: Mended(np.where(patch(r, 0.05), np.nan, v)),
        "flown finer": lambda v, _, r: Mended(ndimage.gaussian_filter(v, r.uniform(0.5, 1.5))),
    },
    "geochem": ASSAYS_SOUND
    | {"a batch located again": lambda t, _, r: t.assign(x=t.x + batch(t, r) * r.normal(0, CELL, len(t)))},
    "assays": ASSAYS_SOUND,
    "lithology": {"new holes": grown, "a batch logged again": lambda t, _, r: shuffled(t, "rock", r, batch(t, r))},
    "deposits": {
        "new deposits": grown,
        "one more": lambda t, s, r: grown(t, s.sample(1, random_state=r), r),
        "a few located again": lambda t, _, r: t.assign(x=t.x + batch(t, r) * r.normal(0, 2 * CELL, len(t))),
    },
    "lines": {
        "new faults": grown,
        "digitised again": lambda t, _, r: t.assign(x=t.x + r.normal(0, CELL / 3, len(t))),
    },
    "polygons": {"a sheet remapped": lambda t, _, r: shuffled(t, "unit", r, batch(t, r))},
}


# The gates were designed on the changes above. These were first tried once the gates were fixed.
ASSAYS_FRESH = {
    "a column slid down a row": lambda t, _, r: t.assign(Cu_ppm=np.roll(t.Cu_ppm, r.integers(1, 4))),
    "a column sorted alone": lambda t, _, r: t.assign(Cu_ppm=np.sort(t.Cu_ppm)),
    "logarithms": lambda t, _, r: t.assign(Cu_ppm=np.log1p(t.Cu_ppm)),
    "capped": lambda t, _, r: t.assign(Cu_ppm=t.Cu_ppm.clip(upper=t.Cu_ppm.quantile(0.75))),
    "a third zero": lambda t, _, r: t.assign(Cu_ppm=t.Cu_ppm.mask(some(t, r, 0.33), 0)),
    "a decimal point lost": lambda t, _, r: scaled(t, some(t, r, 0.2), 10),
    "filled down": lambda t, _, r: t.assign(Cu_ppm=t.Cu_ppm.mask(batch(t, r, 0.2, 0.4)).ffill().bfill()),
}
FRESH_DAMAGE = {
    "raster": {
        "scan lines dropped": lambda v, _, r: np.where(np.arange(HEIGHT)[:, None] % 8 == 0, 0, v),
        "a wrong width": lambda v, _, r: np.resize(v, (HEIGHT, WIDTH + 1))[:, :WIDTH],
        "clipped": lambda v, _, r: v.clip(*np.quantile(v, [0.2, 0.8])),
        "stretched to bytes": lambda v, _, r: ((v - v.min()) / np.ptp(v) * 255).round(),
        "turned": lambda v, _, r: ndimage.rotate(v, r.uniform(15, 40), reshape=False, mode="reflect"),
        "spikes": lambda v, _, r: v + (r.random(v.shape) < 0.01) * 30 * v.std(),
        "zoomed": lambda v, _, r: ndimage.zoom(v, 1.5, order=1)[:HEIGHT, :WIDTH],
    },
    "geochem": ASSAYS_FRESH | {"coordinates rounded": lambda t, _, r: t.assign(x=t.x.round(-3), y=t.y.round(-3))},
    "assays": ASSAYS_FRESH
    | {"depths in feet": lambda t, _, r: t.assign(depth_from=t.depth_from * 3.28, depth_to=t.depth_to * 3.28)},
    "lithology": {
        "holes renamed as others": lambda t, _, r: t.assign(
            hole=t.hole.map(dict(zip(t.hole.unique(), np.roll(t.hole.unique(), 1), strict=True)))
        ),
        "a column sorted alone": lambda t, _, r: t.assign(rock=np.sort(t.rock.astype(str))),
    },
    "deposits": {"mirrored": lambda t, _, r: t.assign(x=t.x.min() + t.x.max() - t.x)},
    "lines": {"turned": lambda t, _, r: t.assign(dx=t.dy, dy=-t.dx)},
    "polygons": {"units slid down a row": lambda t, _, r: t.assign(unit=np.roll(t.unit, 1))},
}
ASSAYS_FRESH_SOUND = {
    "rounded to three figures": lambda t, s, r: grown(t, s, r).assign(
        Cu_ppm=lambda t: t.Cu_ppm.map(lambda ppm: float(f"{ppm:.3g}"))
    ),
    "blanks filled in": lambda t, _, r: Mended(t.assign(Cu_ppm=t.Cu_ppm.mask(batch(t, r, 0.1, 0.3)))),
    "richer new ground": lambda t, s, r: pd.concat([t, scaled(s, True, r.uniform(2, 5))]),
    "a mixed-up batch mended": lambda t, _, r: Mended(shuffled(t, "Cu_ppm", r, batch(t, r, 0.02, 0.06))),
}
FRESH_GROWTH = {
    "raster": {
        "stripes levelled out": lambda v, _, r: Mended(v + r.normal(0, 0.2 * v.std(), (HEIGHT, 1))),
        "calibrated again": lambda v, _, r: v + (v - v.mean()) * r.uniform(-0.1, 0.1),
        "spikes removed": lambda v, _, r: Mended(v + (r.random(v.shape) < 0.002) * 10 * v.std()),
        "reflown block by block": lambda v, _, r: nights(v, lambda v: v + patch(r, 0.05, 0.3) * noise(v, r, 0.2), 3),
    },
    "geochem": ASSAYS_FRESH_SOUND,
    "assays": ASSAYS_FRESH_SOUND,
    "deposits": {"finds beside known ones": lambda t, _, r: pd.concat([t, t[:10].assign(x=t.x + 2 * CELL)])},
    "lines": {"extended": lambda t, _, r: t.assign(dx=t.dx * 1.3, dy=t.dy * 1.3)},
}
CHANGES = {"damage": DAMAGE, "growth": GROWTH, "fresh damage": FRESH_DAMAGE, "fresh growth": FRESH_GROWTH}


class Subject(NamedTuple):
    """One input of a project. `write` saves it, and names it in the settings."""

    kind: str
    data: Any
    spare: Any
    write: Callable[[Survey, Any], None]


def raster(values, other):
    def write(survey, values):
        survey.sources["layer"] = {"kind": "raster", "path": survey.raster("layer.tif", values.astype("f4"))}

    return Subject("raster", values, other, write)


def split(kind, table, write):
    published = len(table) * 7 // 10
    return Subject(kind, table[:published], table[published:], write)


def geochem(table):
    def write(survey, table):
        path = survey.table("soils.csv", **table)
        survey.sources["soils"] = {"kind": "geochem", "path": path, "medium": "soil", **PLACED}

    return split("geochem", table, write)


def drilling(kind, collars, table):
    """`kind` is that of the table of intervals."""

    def write(survey, table):
        tables = {"collars": survey.table("collars.csv", **collars), kind: survey.table("intervals.csv", **table)}
        survey.sources["holes"] = {"kind": "drillholes", "crs": "local", **{k: {"path": v} for k, v in tables.items()}}
        survey.settings.pop("grid", None)

    return split(kind, table, write)


def synthetic(kind, rng):
    def places(count):
        rows, columns = rng.uniform(0, [HEIGHT, WIDTH], (count, 2)).astype(int).T
        x, y = centres(rows, columns) + rng.uniform(-40, 40, (2, count))
        return pd.DataFrame({"x": x, "y": y}), (rows, columns)

    def ground(sigma=3):
        return field(rng.integers(1e9), sigma)

    def grades(signal):
        return {name: np.exp(4 + 0.7 * signal() + rng.normal(0, 0.3, len(signal()))).round(2) for name in BOTH}

    if kind == "raster":
        shape = rng.choice([lambda v: v, np.exp, lambda v: 55_000 + 200 * v, lambda v: v + np.arange(WIDTH) / 10])
        return raster(shape(ground(rng.uniform(2, 6))), shape(ground()))
    if kind == "geochem":
        table, cells = places(rng.integers(400, 2000))
        return geochem(table.assign(**grades(lambda: ground()[cells])))
    if kind in ("assays", "lithology"):
        collars = places(30)[0].assign(hole=[f"DD{n}" for n in range(30)], z=0)
        table = pd.DataFrame({"hole": collars.hole.repeat(40).to_numpy(), "depth_from": np.tile(np.arange(40) * 4, 30)})
        table["depth_to"] = table.depth_from + 4
        down_hole = lambda: ground()[:60:2, :40].ravel()  # noqa: E731
        rocks = np.array(["shale", "basalt", "granite", "skarn"])[np.digitize(down_hole(), [-0.5, 0.3, 1.2])]
        return drilling(kind, collars, table.assign(**grades(down_hole) if kind == "assays" else {"rock": rocks}))
    if kind == "deposits":
        signal = ground()
        x, y = centres(*rng.permutation(np.argwhere(signal + 0.5 * ground(1) > 1.3))[: rng.integers(50, 120)].T)

        def write(survey, table):
            survey.sources["signal"] = {"kind": "raster", "path": survey.raster("signal.tif", signal)}
            deposits = {"path": survey.table("deposits.csv", **table), **PLACED}
            survey.jobs["gold"] = {"deposits": deposits, "model": {"trees": 30, "learning_rate": 0.2}}

        return split(kind, pd.DataFrame({"x": x, "y": y}), write)
    if kind == "lines":

        def write(survey, table):
            ends = np.stack([table[["x", "y"]], table[["x", "y"]].to_numpy() + table[["dx", "dy"]].to_numpy()], axis=1)
            survey.sources["faults"] = {"kind": "lines", "path": survey.vector("faults.fgb", shapely.linestrings(ends))}

        return split(kind, places(50)[0].assign(dx=rng.normal(0, 600, 50), dy=rng.normal(0, 600, 50)), write)

    def write(survey, table):
        path = survey.vector("map.fgb", table["shape"], CRS, unit=table.unit.to_numpy())
        survey.sources["map"] = {"kind": "polygons", "path": path, "column": "unit"}

    shapes = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(places(80)[0].to_numpy())))
    shapes = shapely.intersection(shapes, shapely.box(*centres(HEIGHT, -1), *centres(-1, WIDTH)))
    return Subject(kind, pd.DataFrame({"shape": shapes, "unit": rng.choice(list("ABCDEF"), 80)}), None, write)


class Trials:
    """Publishes a subject once, and tries each change on a copy."""

    def __init__(self, folder, subject):
        self.folder = folder
        self.subject = subject
        self.template = self._published("template", subject.data)

    def is_stopped(self, change, rng):
        """Why the change was held or refused on some night, or nothing if it was always published."""
        changed = change(self.subject.data, self.subject.spare, rng)
        shutil.rmtree(self.folder / "trial", ignore_errors=True)
        if isinstance(changed, Mended):
            survey = self._published("trial", changed.faulty)
            changed = self.subject.data
        else:
            survey = Survey(shutil.copytree(self.template.folder, self.folder / "trial"))
        latest = survey.output / "latest.json"
        for tonight in changed if isinstance(changed, list) else [changed]:
            self.subject.write(survey, copy.copy(tonight))
            before = latest.read_text()
            try:
                reasons = survey.outcome().held
            except GossanError as error:
                reasons = [str(error)]
            if reasons:
                assert latest.read_text() == before
                return reasons
        return []

    def _published(self, name, data):
        self.folder.mkdir(parents=True, exist_ok=True)
        survey = Survey(self.folder / name)
        self.subject.write(survey, data)
        survey.run()
        return survey
