"""What a release keeps of each source and job, so that the next can be compared with their past.

There are two pasts. The latest release shows a sudden change. The first state since a person last accepted one shows
creep, which no two releases in a row would.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel

from gossan.config.project import Releasing
from gossan.grid import Window
from gossan.models.metrics import Skill
from gossan.releasing.publishing import Staged, StagedSource
from gossan.releasing.samples import Tables
from gossan.store.arrays import Arrays
from gossan.store.layers import Layer
from gossan.store.manifest import Check, SourceRecord
from gossan.store.release import Previous
from gossan.validations import agreement
from gossan.validations.agreement import DRAW, BaselineRows, Findings

INDEX = "baseline.json"
CELLS_COMPARED = 30_000
WINDOW = 256  # cells along the side of the window in which a layer's pattern is compared


class TableEntry(BaseModel, frozen=True):
    name: str
    rate: float
    tolerance: float


class Index(BaseModel, frozen=True):
    """`baseline.json`. Each list numbers the Parquet files of its name."""

    reading: str
    counts: dict[str, float]
    skill: list[Skill]
    latest: list[TableEntry]
    first: list[TableEntry]
    cells: list[str]


@dataclass
class Baseline:
    reading: str = ""  # the key of the parsed source that `latest` was drawn from
    counts: dict[str, float] = field(default_factory=dict)  # the most that there has been of each thing
    skill: list[Skill] = field(default_factory=list)  # the first
    latest: Tables = field(default_factory=dict)
    first: Tables = field(default_factory=dict)  # each row as it first was, for the tables that have since changed
    cells: dict[str, pl.DataFrame] = field(default_factory=dict)  # the first `value` of each `cell`, by changed layer

    @classmethod
    def load(cls, folder: Path | None) -> "Baseline":
        """An empty one for a new source, or after a release from before there were baselines."""
        if not (folder and folder.exists()):
            return cls()
        index = Index.model_validate_json((folder / INDEX).read_bytes())

        def read(part: str, number: int) -> pl.DataFrame:
            return pl.read_parquet((folder / f"{part}.{number}.parquet").read_bytes())

        def tables(part: str, entries: list[TableEntry]) -> Tables:
            return {each.name: BaselineRows(read(part, n), each.rate, each.tolerance) for n, each in enumerate(entries)}

        cells = {name: read("cells", n) for n, name in enumerate(index.cells)}
        latest = tables("latest", index.latest)
        return cls(index.reading, index.counts, index.skill, latest, tables("first", index.first), cells)

    def save(self, folder: Path) -> None:
        def write(part: str, frames: list[pl.DataFrame]) -> None:
            for n, frame in enumerate(frames):
                frame.write_parquet(folder / f"{part}.{n}.parquet")

        def entries(part: str, tables: Tables) -> list[TableEntry]:
            ordered = dict(sorted(tables.items()))
            write(part, [each.rows for each in ordered.values()])
            return [TableEntry(name=name, rate=each.rate, tolerance=each.tolerance) for name, each in ordered.items()]

        folder.mkdir(parents=True)
        write("cells", list(self.cells.values()))
        index = Index(
            reading=self.reading,
            counts=self.counts,
            skill=self.skill,
            latest=entries("latest", self.latest),
            first=entries("first", self.first),
            cells=list(self.cells),
        )
        (folder / INDEX).write_text(index.model_dump_json(), encoding="utf-8")

    def inherit(self, past: "Baseline") -> None:
        """Keep what came first. A release that is held inherits nothing, so promoting it begins a new baseline."""
        self.counts = {name: max(count, past.counts.get(name, 0)) for name, count in self.counts.items()}
        earlier = {each.name: each for each in past.skill}
        self.skill = [earlier.get(each.name, each) for each in self.skill]
        self.cells = past.cells
        for name, now in self.latest.items():
            first = past.first.get(name) or past.latest.get(name)
            if first and not first.rows.equals(now.rows):
                rate = min(first.rate, now.rate)
                rows = pl.concat([first.rows, agreement.unmatched(now.rows, first.rows, now.tolerance)], how="diagonal")
                self.first[name] = BaselineRows(rows.filter(pl.col(DRAW) < rate), rate, now.tolerance)


def compare_tables(subject: str, past: Baseline, tables: Tables, limits: Releasing) -> list[Check]:
    """With the latest release, and if that shows nothing, with the first."""
    checks: list[Check] = []
    for earlier, since in ((past.latest, ""), (past.first, ", over several releases,")):
        found = Findings(subject)
        for role, now in tables.items():
            if role in earlier and not now.rows.equals(past.latest.get(role, earlier[role]).rows):
                name = f"{subject}.{role}" if role else subject
                agreement.compare_samples(found, name + since, earlier[role], now, limits)
        checks += found.checks()
        if not all(each.passed for each in checks):
            break
    return checks


def compare_layers(staged: Staged, previous: Previous, source: StagedSource, past: Baseline) -> list[Check]:
    """The measured and classified layers that changed, cell by cell. `past` gains their first values."""
    before = previous.manifest.sources[source.name]
    limits = staged.project.releases
    own = [each for each in source.layers if each.role in ("field", "classes") and not each.derivation]
    own = [each for each in own if each.name in before.layers]
    owners = {tuple(previous.ledger.digests(each.array)): each.name for each in own}
    sudden = Findings(source.name)
    creep = Findings(source.name)
    for layer in own:
        if not (changed := staged.ledger.changed_tiles(previous.ledger, layer.array)):
            continue
        name = f"Layer {layer.name}"
        other = owners.get(tuple(staged.ledger.digests(layer.array)))
        sudden.measure(agreement.SWAPPED, bool(other), name=name, other=other)
        # A regional run is judged on its own tiles, so that the rest of the nation does not dilute a fault.
        cells = _spread_cells(staged, layer, set(staged.area.tiles) - staged.ledger.stale(layer.array))
        was = _values(previous.arrays, layer, before, cells)
        _compare(sudden, name, layer, was, _values(staged.ledger.arrays, layer, source.record, cells), limits)
        if layer.role == "field":
            window = _window(staged, layer, changed)
            windows = (arrays.read(layer.array, window) for arrays in (previous.arrays, staged.ledger.arrays))
            agreement.compare_patterns(sudden, name, *windows)
        if (first := past.cells.get(layer.name)) is None:
            cells = _spread_cells(staged, layer, set(staged.area.tiles))
            values = _values(previous.arrays, layer, before, cells)
            past.cells[layer.name] = pl.DataFrame({"cell": cells, "value": values})
        else:
            now = _values(staged.ledger.arrays, layer, source.record, first["cell"].to_numpy())
            _compare(creep, f"{name}, over several releases,", layer, first["value"].to_numpy(), now, limits)
    checks = sudden.checks()
    return checks + (creep.checks() if all(each.passed for each in checks) else [])


def _compare(found: Findings, name: str, layer: Layer, was: np.ndarray, now: np.ndarray, limits: Releasing) -> None:
    if layer.role == "field":
        agreement.compare_cells(found, name, was, now, limits)
    else:
        mapped = (was != "") & (now != "")  # a loss of coverage has a rule of its own
        if layer.classes and not layer.class_codes:
            mapped &= was != layer.classes[0]  # ground in no polygon, which a new sheet may fill
        agreement.compare_classes(found, name, was[mapped], now[mapped])


def _values(arrays: Arrays, layer: Layer, record: SourceRecord, cells: np.ndarray) -> np.ndarray:
    """Classes go by name, since --retrain numbers a map's units afresh. A cell with none has an empty one."""
    values = arrays.sample(layer.array, cells)
    if layer.role == "field":
        return values
    names: Mapping[float, str] = dict(enumerate(record.fit["units"])) if "units" in record.fit else layer.names_by_code
    codes, which = np.unique(values, return_inverse=True)
    return np.array(["" if np.isnan(code) else names.get(code) or f"{code:.0f}" for code in codes.tolist()])[which]


def _spread_cells(staged: Staged, layer: Layer, tiles: set[Window]) -> np.ndarray:
    """A lattice over those of the tiles that the layer covers."""
    valid = {tile: staged.ledger.summary(layer.array, tile).valid for tile in sorted(tiles)}
    stride = max(round((sum(valid.values()) / CELLS_COMPARED) ** 0.5), 1)

    def lattices() -> Iterator[np.ndarray]:
        for tile in (tile for tile, count in valid.items() if count):
            rows, columns = np.mgrid[tile.top : tile.bottom : stride, tile.left : tile.right : stride]
            yield (rows * staged.area.grid.width + columns).ravel()

    cells = np.concatenate([np.empty(0, np.int64), *lattices()])
    return cells[staged.area.holds(*staged.area.grid.centres(cells))]


def _window(staged: Staged, layer: Layer, changed: list[Window]) -> Window:
    """About the middle of the layer's values in the changed tile that has most of them."""
    tile = max(changed, key=lambda tile: staged.ledger.summary(layer.array, tile).valid)
    valid = np.argwhere(np.isfinite(staged.ledger.arrays.read(layer.array, tile)))
    row, column = np.median(valid, axis=0).astype(int).tolist() if len(valid) else (0, 0)
    middle = Window(tile.top + row, tile.left + column, 0, 0).padded(WINDOW // 2)
    return middle.overlap(tile if staged.ledger.stale(layer.array) else staged.area.grid.whole)
