"""What the reading of a source's four tables shares: opening files, screening rows, and accounting for them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from gossan.config.drillholes import DrillholeTables, HoleTable
from gossan.config.files import File, Limits, listed
from gossan.datasets.drillholes.columns import NAMING, VOCABULARY, Columns, spelt, usual, with_attributes
from gossan.datasets.tables import OVERFLOW, ROW, open_table
from gossan.errors import InputError
from gossan.sources.protocol import Reading
from gossan.sources.rows import audited
from gossan.store.manifest import Gate
from gossan.validations.gates import Rule, check
from gossan.validations.rows import FITS, HOLE_TABLE_RULES, ROW_STATES, TableAudit

FILE = "file"  # a row's file, by its number in its table


class Test(NamedTuple):
    rule: Rule
    passes: pl.Expr
    part: str  # whose cell to quote


@dataclass
class Ledger:
    """One of the four tables, which may be in many files."""

    settings: HoleTable
    files: dict[Path, str]
    audit: TableAudit
    lengths: str | None  # the unit of any column that states none
    opened: list[Columns] = field(default_factory=list)  # by FILE

    def batches(self, columns: Columns, parts: list[str], more: list[str] | None = None) -> Iterator[pl.DataFrame]:
        parts = [*parts, *NAMING, "length_unit"]
        keys = [*(key for part in parts for key in columns.keys(part)), *(more or [])]
        for rows in audited(columns.table, keys, self.audit):
            yield rows.with_columns(pl.lit(list(self.files).index(columns.table.file), pl.UInt32).alias(FILE))

    def leave_out(self, rows: pl.DataFrame, unwanted: pl.Expr) -> pl.DataFrame:
        kept = rows.filter(~unwanted.fill_null(False) | ~_fits(rows))
        self.audit.counts["left_out"] += len(rows) - len(kept)
        return kept

    def screen(self, columns: Columns, rows: pl.DataFrame, *tests: Test) -> pl.DataFrame:
        """The rows of a batch that pass."""
        judged = rows.with_columns(
            _fits(rows).alias(FITS.column), *(test.passes.fill_null(False).alias(test.rule.column) for test in tests)
        )
        sound = pl.all_horizontal(FITS.column, *(test.rule.column for test in tests))
        suspects = judged.filter(~sound).with_columns(**{f"{part} cell": columns.cells(part) for *_, part in tests})
        quoted = [(test.rule, columns.header(test.part), f"{test.part} cell") for test in tests]
        self.audit.screen(columns.table.file, suspects, [(FITS, "", None), *quoted])
        return judged.filter(sound).select(rows.columns)

    def sift(self, rows: pl.DataFrame, rule: Rule, passes: pl.Expr, column: str, value: pl.Expr) -> pl.DataFrame:
        """The rows that pass, of all files together. For rules that compare one row with another."""
        sound = rows.select(passes.fill_null(False)).to_series()
        self.report(rule, rows.filter(~sound).with_columns(column=pl.lit(column), value=value))
        self.audit.counts["quarantined"] += int((~sound).sum())
        return rows.filter(sound)

    def report(self, rule: Rule, cells: pl.DataFrame) -> None:
        """List cells in the quarantine, from their FILE, ROW, `column` and `value`."""
        for number, file in enumerate(self.files):
            own = cells.filter(pl.col(FILE) == number).sort(ROW, maintain_order=True)
            self.audit.quarantine(file, rule, own.select(ROW, "column", pl.col("value").cast(pl.String)))


@dataclass
class Intake:
    name: str
    settings: DrillholeTables
    files: Callable[[File], Mapping[Path, str]]
    folder: Path
    notes: list[tuple[str, str]] = field(default_factory=list)
    described: list[dict[str, Any]] = field(default_factory=list)
    _ledgers: dict[str, Ledger] = field(default_factory=dict)
    _units: dict[str | None, tuple[Path, str]] = field(default_factory=dict)  # a column of depths in each unit

    def ledger(self, table: str) -> Ledger:
        settings = getattr(self.settings, table)
        files = dict(self.files(settings))
        audit = TableAudit(self.name, self.folder, files)
        return self._ledgers.setdefault(
            table, Ledger(settings, files, audit, settings.lengths or self.settings.lengths)
        )

    def opened(self, ledger: Ledger, also: Callable[[str], object] = lambda header: False) -> Iterator[Columns]:
        """Each file of a table. `also` says which attributes are wanted besides those that play a part."""
        settings = ledger.settings
        stated = {part: listed(names) for part, names in settings.columns.model_dump().items() if names}
        stated |= {part: [settings.x] for part in ("longitude", "easting") if settings.x}
        stated |= {part: [settings.y] for part in ("latitude", "northing") if settings.y}
        stated["rock"] = getattr(settings, "column", [])
        named = [name for names in (*stated.values(), settings.where) for name in names]
        wanted = usual(*VOCABULARY["columns"].keys() - {*NAMING, "length_unit"}) | {spelt(name)[0] for name in named}
        passed_over: set[str] = set()

        def is_wanted(name: str) -> bool:
            if not (spelt(name)[0] in wanted or also(name)):
                passed_over.add(name)
            return name not in passed_over

        for file in ledger.files:
            table = open_table(file, settings)
            if more := settings.attributes:
                tables = [open_table(each, more) for each in self.files(more)]
                table = with_attributes(table, tables, is_wanted)
            columns = Columns(table, stated, merged=bool(more), passed_over=tuple(sorted(passed_over)))
            if not any(map(columns.has, NAMING)):
                columns.require("hole")
            ledger.opened.append(columns)
            yield columns

    def describe(self, ledger: Ledger, columns: Columns, parts: list[str], **more: Any) -> None:
        """Record which column was taken for each part, and which for none."""
        found = {part: columns.header(part) for part in parts}
        unread = [name for name in columns.unread(parts).values() if name in more.get("unused", [name])]
        unused = {"unused": [*unread, *columns.passed_over]}
        self.described.append({"file": ledger.files[columns.table.file], **found, **more, **unused})
        for part in sorted({"length", "depth", "depth_from", "depth_to"} & set(parts)):
            for key in columns.keys(part):
                self._units.setdefault(
                    columns.unit(key) or ledger.lengths, (columns.table.file, columns.table.headers[key])
                )

    def require_plain_units(self) -> None:
        """Metres are a safe guess only while nothing is in feet."""
        if "ft" in self._units and None in self._units:
            file, header = self._units[None]
            cause = f"states no unit for '{header}', while '{self._units['ft'][1]}' is in feet"
            raise InputError(file, cause, "Add lengths: ft or lengths: m, to the source or to this table.")

    def reading(self) -> Reading:
        """Each table has its own limit, so that a small bad one cannot hide behind a large sound one."""
        audits = {table: ledger.audit for table, ledger in self._ledgers.items()}
        summaries = [ledger.audit.summary(self._limits(ledger.settings)) for ledger in self._ledgers.values()]
        checks = [each for table, audit in audits.items() for each in audit.by_row(table)] + check(
            summaries, HOLE_TABLE_RULES
        )
        tables = {
            table: {state: each[state] for state in ROW_STATES} for table, each in zip(audits, summaries, strict=True)
        }
        rows = {state: sum(each[state] for each in summaries) for state in ROW_STATES}
        facts = {"files": self.described, "rows": rows, "tables": tables, "notes": self.notes}
        return Reading(gate=Gate(edge="source", subject=self.name, checks=checks), facts=facts)

    def _limits(self, table: HoleTable) -> Limits:
        return table.gate if "gate" in table.model_fields_set else self.settings.gate


def _fits(rows: pl.DataFrame) -> pl.Expr:
    return pl.col(OVERFLOW) == 0 if OVERFLOW in rows else pl.lit(True)
