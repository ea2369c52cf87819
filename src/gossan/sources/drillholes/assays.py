"""Read the assays with the geochemistry parser. Elements wait on disk, and are finished one at a time."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gossan.config.drillholes import Assays
from gossan.config.geochem import Geochem
from gossan.config.geochem import GeochemColumns as GeochemColumns
from gossan.datasets.drillholes.columns import Columns
from gossan.datasets.geochem.analytes import ELEMENTS, is_partial, parse_header
from gossan.datasets.geochem.layout import AssayLayout, Censor, with_archive
from gossan.datasets.geochem.results import Results, meaning_of_zero, reconciled
from gossan.datasets.tables import ROW
from gossan.errors import GateError, listing
from gossan.features.censoring import fit_stand_ins, stand_ins
from gossan.features.intervals import Intervals, pieces
from gossan.sources.drillholes.intake import FILE, Intake, Ledger
from gossan.sources.drillholes.joining import DEPTHS, SPAN, Collared, report_overlaps, untangled
from gossan.sources.drillholes.storage import save_column, save_intervals
from gossan.sources.geochem.reading import layout_facts, sound_results
from gossan.store.manifest import Gate
from gossan.validations.assays import POSSIBLE, impossible
from gossan.validations.gates import check

RECORD = [FILE, ROW, *SPAN, "ppm", "censor", "method", "batch", "scale"]
AT_ONCE = 2**20  # results
DIGITS = 10  # so that 0.3% is exactly 3,000 ppm when it meets a cut-off


def read_assays(intake: Intake, collared: Collared) -> None:
    if not (settings := intake.settings.assays):
        return
    ledger, waiting = intake.ledger("assays"), intake.folder / "waiting"
    results, tallies = Results(waiting), defaultdict[str, Counter[str]](Counter)
    batches = (
        found
        for columns in intake.opened(ledger, also=parse_header)
        for found in _results(intake, ledger, _layout(intake, settings, columns), columns, collared, results)
    )
    for number, found in enumerate(batches):
        for (element,), own in found.select("element", *RECORD).partition_by("element", as_dict=True).items():
            (waiting / ELEMENTS[element]).mkdir(parents=True, exist_ok=True)
            own.select(RECORD).write_ipc(waiting / ELEMENTS[element] / f"{number:06}.arrow", compression="lz4")
            tallies[ELEMENTS[element]].update(
                {Censor(c).name.lower(): n for c, n in own["censor"].value_counts().rows()}
            )
    if tallies:
        zeros = settings.zeros or meaning_of_zero(tallies)
        _finish(intake, ledger, collared, results, _ranks(results.methods, settings.methods), zeros)
        intake.notes += _notes(tallies, zeros, results)
        shutil.rmtree(waiting)


def _layout(intake: Intake, settings: Assays, columns: Columns) -> AssayLayout:
    shared = {key: getattr(settings, key) for key in settings.model_fields_set & Geochem.model_fields.keys()}
    shared["columns"] = settings.columns.model_dump(include=set(GeochemColumns.model_fields), exclude_none=True)
    as_geochem = Geochem.model_validate({"kind": "geochem", "gate": intake.settings.gate} | shared)
    return AssayLayout.of(*with_archive(columns.table, as_geochem))


def _results(
    intake: Intake, ledger: Ledger, layout: AssayLayout, columns: Columns, collared: Collared, results: Results
) -> Iterator[pl.DataFrame]:
    columns.require(*DEPTHS)
    parts = [collared.naming(columns), *DEPTHS]
    facts = layout_facts(layout, [*map(columns.header, parts), *ledger.settings.where])
    intake.describe(ledger, columns, parts, **{key: facts[key] for key in ("archive", "assays", "unused")})
    columns = replace(columns, table=results.without_controls(layout, ledger.audit.counts))
    for batch in ledger.batches(columns, DEPTHS, layout.keys):
        for rows in collared.intervals(ledger, columns, batch).iter_slices(AT_ONCE // len(layout.assays)):
            parsed = results.parse(layout, rows, file_campaign="", place=[FILE, *SPAN])
            yield sound_results(layout, list(parsed), ledger.audit)


def _finish(intake: Intake, ledger: Ledger, collared: Collared, results: Results, ranks: pl.Series, zeros: str) -> None:
    """Each element has its own overlaps, since a long sample for one often spans short samples for another."""
    ground, losers, finished = Intervals(np.zeros(0, int), np.zeros(0, int)), [], []
    for folder in sorted(results.folder.iterdir()):
        found = pl.scan_ipc(sorted(folder.iterdir()), glob=False).collect().rechunk()
        found = found.filter(pl.col("censor") != Censor.ZERO) if zeros == "missing" else found
        if not found["ppm"].count():
            continue
        _require_possible(intake, ledger, folder.name, found, results)
        found = _once_each(_imputed(reconciled(found, folder.name, results.methods, SPAN)), ranks)
        cut, owners, lost = untangled(found)
        if not all(map(np.array_equal, ground, cut)):
            ground = pieces(Intervals(*map(np.concatenate, zip(ground, cut, strict=True))))
        losers.append(lost.with_columns(column=pl.lit(folder.name)))
        finished.append(folder.with_suffix(".npz"))
        np.savez(finished[-1], start=cut.start, end=cut.end, ppm=found["ppm"].round_sig_figs(DIGITS).to_numpy()[owners])
    if finished:
        report_overlaps(ledger, pl.concat(losers))
        save_intervals(intake.folder, "assays", collared.table["hole"], ground)
    for file in finished:
        with np.load(file) as own:
            rows = np.searchsorted(own["start"], ground.start, "right") - 1
            ppm = np.where((rows >= 0) & (own["end"][rows] > ground.start), own["ppm"][rows], np.nan)
        save_column(intake.folder, "assays", pl.Series(file.stem, ppm, nan_to_null=True))


def _require_possible(intake: Intake, ledger: Ledger, element: str, found: pl.DataFrame, results: Results) -> None:
    stated = ledger.settings.gate.range_of(element) or intake.settings.gate.range_of(element)
    if not stated and (beyond_belief := list(impossible(element, found, results, drilled=True))):
        raise GateError(Gate(edge="source", subject=intake.name, checks=check(beyond_belief, [POSSIBLE])).complaint)


def _imputed(found: pl.DataFrame) -> pl.DataFrame:
    """A result with no stated limit is taken to be below the smallest value that the element has."""
    ppm = found["ppm"].fill_null(found["ppm"].min()).to_numpy(writable=True)
    if (below := (found["censor"] < 0).to_numpy()).any():
        # Rounded, so that a new hole seldom changes the values of the others.
        fit = [[limit, float(f"{mean:.2g}")] for limit, mean in fit_stand_ins(ppm, below)]
        ppm[below] = stand_ins(ppm[below], fit)
    return found.with_columns(ppm=ppm)


def _ranks(methods: list[str], preferred: list[str]) -> pl.Series:
    """Of each method: the wished-for ones in their order, then the rest, and last those that find only a part."""

    def rank(method: str) -> int:
        wished = (n for n, wish in enumerate(preferred) if wish.upper() in method.upper())
        return next(wished, len(preferred) + is_partial(method))

    return pl.Series(list(map(rank, methods)))


def _once_each(found: pl.DataFrame, ranks: pl.Series) -> pl.DataFrame:
    """An interval's repeats are averaged: measurements before censored results, and by the best method."""
    if found["start"].n_unique() == len(found):
        return found
    doubt = pl.col("censor").replace_strict({Censor.MEASURED.value: 0, Censor.ABOVE.value: 1}, default=2)
    found = found.with_columns(rank=doubt.cast(pl.Int64) * 2**20 + ranks.gather(found["method"]))
    best = found.filter(pl.col("rank") == pl.col("rank").min().over(SPAN))
    return best.group_by(SPAN, maintain_order=True).agg(pl.col(FILE, ROW).first(), pl.col("ppm").mean())


def _notes(tallies: dict[str, Counter[str]], zeros: str, results: Results) -> Iterator[tuple[str, str]]:
    def said(element: str, tally: Counter[str]) -> str:
        below = (tally["below"] + tally["zero"] * (zeros == "below")) / tally.total()
        return f"{element} {tally.total():,}" + (f" ({below:.0%} below detection)" if below >= 0.005 else "")

    yield "results", listing((said(*each) for each in sorted(tallies.items())), 100)
    if any(tally["zero"] for tally in tallies.values()):
        yield "zeros", "taken as " + ("not analysed" if zeros == "missing" else "below detection")
    if results.left_out:
        yield "left out", listing(f"{what} ({count:,})" for what, count in results.left_out.most_common())
