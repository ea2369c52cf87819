"""One file or TSG package, checked and binned. Each is kept on its own, so that a new hole costs only itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gossan.config.drillholes import CoreScans
from gossan.datasets.drillholes.columns import ROUNDING
from gossan.datasets.notation import DEEPEST
from gossan.datasets.scans import results, tables, tsg
from gossan.datasets.scans.archive import Passes, Piece
from gossan.datasets.scans.results import Binned, Bins
from gossan.datasets.scans.tables import ScanLayout
from gossan.datasets.tables import OVERFLOW, ROW, Table
from gossan.errors import InputError
from gossan.sources.rows import FITS_HEADER, audited
from gossan.store.files import write_json
from gossan.validations.gates import Rule
from gossan.validations.rows import Audit

LONGEST = 200  # metres in one row
FACTS = "facts.json"
NAMED = Rule("named", "rows name their hole", "no hole is named", 1)
DEEP = Rule("top", "depths are possible", "the depth is missing or impossible", 0, DEEPEST - LONGEST - 1)
LONG = Rule(
    "length", "intervals have possible lengths", f"the interval is reversed, open or over {LONGEST} m", 0, LONGEST
)
AMOUNT = Rule("amount", "abundances are possible", "not a fraction or percentage of a whole", 0, tables.WHOLE, True)
RULES = {rule.complaint: rule for rule in (FITS_HEADER, NAMED, DEEP, LONG, AMOUNT)}
Quoted = dict[str, tuple[str, str]]  # a checked column's header, and the column that holds it as written


@dataclass(frozen=True)
class Reader:
    subject: str
    settings: CoreScans

    def read(self, file: Path, name: str, folder: Path) -> None:
        sensors = tsg.sensor_files(file) if tsg.is_header(file) else [file]
        names = {each: name.removesuffix(file.name) + each.name for each in sensors} | {file: name}
        audit = Audit(self.subject, folder, names)
        facts: dict[str, Any] = {"results": [], "left_out": [], "metres": 0}
        found = (each for part in sensors for each in self._binned(part, audit, facts))
        for n, (bins, abundance) in enumerate(found):
            bins.save(folder / f"{n:05}.bins", abundance)
            facts["metres"] += len(abundance)
        write_json(folder / FACTS, facts | {"rows": audit.counts, "hints": audit.hints})

    def _binned(self, file: Path, audit: Audit, facts: dict[str, Any]) -> Iterator[Binned]:
        return (self._package if tsg.is_header(file) else self._table)(file, audit, facts)

    def _package(self, file: Path, audit: Audit, facts: dict[str, Any]) -> Iterator[Binned]:
        if len(samples := tsg.read_samples(file)):
            if lacking := results.lacking(samples.columns, self.settings.by):
                raise InputError(file, f"has no scalar '{lacking[0]}'", "Unmix the dataset again in TSG.")
            audit.counts.update(read=len(samples))
            facts["results"] += results.algorithms(samples.columns)
            weights = {name: (name, name) for name in samples.columns if results.is_weight(name)}
            samples = _screened(file, samples, audit, {"top": ("Depth", "top")}, weights, 1)
            yield from results.bin_results(Passes().marked(samples), self.settings.by)

    def _table(self, file: Path, audit: Audit, facts: dict[str, Any]) -> Iterator[Binned]:
        table, layout = tables.open_scans(file, self.settings)
        facts["results"] += results.algorithms(layout.results.values())
        read = {*layout.keys, *map(table.column, self.settings.where)}
        facts["left_out"] += [header for key, header in table.headers.items() if header and key not in read]
        passes = Passes()
        listed = []
        whole = 1.0
        for batch, sound, whole in self._batches(table, layout, audit):
            facts["unit"] = "fractions" if whole == 1 else "percentages"
            if layout.results:
                yield from results.bin_results(tables.as_results(layout, passes.marked(sound), whole), self.settings.by)
            elif layout.minerals:
                yield from tables.bin_wide(layout, passes.marked(sound), whole, self.settings.by)
            else:
                rejected = _unmasked(batch).join(sound, ROW, "anti")
                listed += [sound.with_columns(sound=True), rejected.with_columns(sound=False)]
        if listed:
            rows = pl.concat(listed, how="diagonal")
            kept = tables.whole_samples(layout, rows, whole, self.settings)
            lost = int(rows["sound"].sum()) - len(kept)
            audit.counts.update(left_out=lost, usable=-lost)
            yield from tables.bin_listed(file, kept, self.settings)

    def _batches(
        self, table: Table, layout: ScanLayout, audit: Audit
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, float]]:
        """Each batch, its sound rows, and what their abundances are parts of."""
        places = {"named": layout.hole, "top": layout.top, "length": layout.base}
        quoted = {rule: (table.headers[key], key) for rule, key in places.items() if key}
        amounts = {f"{key}=": (table.headers[key], key) for key in layout.amounts}
        whole = 0.0
        for batch in audited(table, layout.keys, audit):
            batch = tables.parsed(table, layout, batch)
            tables.require_told_apart(table, layout, batch)
            whole = whole or tables.whole_of(table, layout, batch, self.settings.unit)
            yield batch, _screened(table.file, batch, audit, quoted, amounts, whole), whole


def pieces_in(folder: Path, name: str) -> list[Piece]:
    """What a `Reader` left of the file with this name."""
    return [Piece(tsg.package_name(name), file, Bins.load(file)) for file in sorted(folder.glob("*.bins"))]


def _screened(
    file: Path, samples: pl.DataFrame, audit: Audit, places: Quoted, amounts: Quoted, whole: float
) -> pl.DataFrame:
    """The samples that are sound and not masked."""
    depths = pl.col("top", "base")
    unmasked = _unmasked(samples).with_columns(pl.when(depths < -ROUNDING).then(depths).otherwise(depths.clip(0)))
    rules = _rules(unmasked, places, amounts, whole * tables.WHOLE)
    cells = {f"{key} as text": pl.col(key).cast(pl.String) for _, _, key in rules if key}
    measures = {"named": pl.col("hole").str.len_bytes().clip(0, 1), "length": pl.col("base") - pl.col("top")}
    quoting = [(rule, header, key and f"{key} as text") for rule, header, key in rules]
    sound = audit.screen(file, unmasked.with_columns(**measures, **cells), quoting).drop(cells)
    audit.counts.update(left_out=len(samples) - len(unmasked), usable=len(sound))
    return sound


def _unmasked(samples: pl.DataFrame) -> pl.DataFrame:
    return samples.filter(pl.col(results.MASK).ne_missing(0)) if results.MASK in samples else samples


def _rules(samples: pl.DataFrame, places: Quoted, amounts: Quoted, limit: float) -> list[tuple[Rule, str, str]]:
    """Of a hundred minerals, only those with a value out of range need a rule."""
    general = [*[FITS_HEADER] * (OVERFLOW in samples), NAMED, DEEP, LONG]
    in_range = samples.select(pl.col(list(amounts)).is_between(0, limit).all())
    return [
        *((rule, *places.get(rule.column, ("", ""))) for rule in general),
        *((AMOUNT._replace(column=each.name, high=limit), *amounts[each.name]) for each in in_range if not each[0]),
    ]
