"""Judge a laboratory's batches by their standards, blanks and duplicates, for one element and method at a time."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
import polars as pl
from pydantic import BaseModel

from gossan.config.geochem import Quality
from gossan.datasets.geochem.analytes import CRUST
from gossan.datasets.geochem.layout import Role
from gossan.datasets.tables import ROW
from gossan.datasets.tables.table import simplified
from gossan.validations.gates import Rule

NEAR_LIMIT = 5  # times the detection limit, beneath which results say little
WIDEST = math.log(1.5)  # the most that a standard's own scatter can widen its limits
FEWEST = 3  # results of a standard with no certificate, or pairs of duplicates
BARREN = 5  # times the upper crust: what a blank of ordinary rock can hold
DUPLICATE_RATIO = 3
NUGGETY = ("Au", "Pd", "Pt", "Sn", "W")  # one grain can part a pair, through no fault of the laboratory
FAILED_SHARE = {"standards": 1 / 3, "blanks": 1 / 3, "duplicates": 0.51}  # of a batch's checks, that fails it

BATCH_PASSED = Rule("passed", "batches pass quality control", "its batch failed quality control", low=1)
FEW_FAIL = Rule(
    "excess",
    "few batches fail quality control",
    "{element}: the {kind} fail in {failed} of {judged} batches, over the {limit:.0%} limit. The worst is {worst}. "
    "Have them analysed again, leave the element out with 'elements', or raise 'max_failed' under 'quality'.",
    high=0,
)

PPM = pl.col("ppm")
MEASURED = pl.col("censor") >= 0
ROLE = pl.col("role")


class Chart(BaseModel, frozen=True):
    """The results of a standard, or of the blanks, in the order of analysis. Values are in ppm."""

    name: str
    expected: float | None = None
    certified: bool = False
    low: float | None = None
    high: float | None = None  # none, if it could not be judged
    position: list[int]
    batch: list[str]
    ppm: list[float]
    below: list[bool]  # detection
    failed: list[bool]


class Duplicates(BaseModel, frozen=True):
    precision: float | None  # the root mean square of the coefficients of variation of the pairs clear of detection
    batch: list[str]
    original: list[float]
    duplicate: list[float]
    failed: list[bool]


class FailedBatch(BaseModel, frozen=True):
    batch: str
    checks: list[str]
    quarantined: int


class MethodQuality(BaseModel, frozen=True):
    element: str
    method: str
    detection_limit: float | None
    batches: int  # that had a check
    failed_batches: list[FailedBatch]
    standards: list[Chart]
    blanks: Chart | None
    duplicates: Duplicates | None


class QualityReport(BaseModel, frozen=True):
    """What `qaqc.json` holds."""

    elements: list[MethodQuality] = []


class Judgement:
    """`results` holds samples and controls, each with the columns of the register."""

    def __init__(self, element: str, method: str, results: pl.DataFrame, settings: Quality, files: list[str]) -> None:
        self.element = element
        self.method = method
        self._settings = settings
        self._limit = _detection_limit(results)
        self._results = _in_order(results, files).with_columns(PPM.cast(pl.Float64).fill_null(self._limit))
        self._samples = self._results.filter(pl.col("x").is_not_null())
        self.standards = self._standards()
        self.blanks = self._blanks()
        self.pairs = self._pairs()
        checks = {"standards": self.standards, "blanks": self.blanks, "duplicates": self.pairs}
        self._verdicts = {kind: self._by_batch(kind, own) for kind, own in checks.items()}

    def quarantined(self) -> pl.DataFrame:
        """The samples' results in the batches that failed."""
        return self._samples.filter(pl.col("lot").is_in(list(self._failures())))

    def summaries(self) -> Iterator[dict[str, Any]]:
        """Rows for `FEW_FAIL`."""
        limit = self._settings.max_failed
        for kind, batches in self._verdicts.items():
            if len(failed := batches.filter("failed")):
                yield {
                    "element": f"{self.element} ({self.method})" if self.method else self.element,
                    "kind": kind,
                    "failed": len(failed),
                    "judged": len(batches),
                    "excess": len(failed) / len(batches) - limit,
                    "limit": limit,
                    "worst": "{ppm:.3g} ppm against {expected:.3g}, in {lot}".format_map(
                        failed.sort("misfit", "lot").row(-1, named=True)
                    ),
                }

    def report(self) -> MethodQuality:
        sizes = dict(self.quarantined()["lot"].value_counts().rows())
        standards = self.standards.partition_by("standard", maintain_order=True)
        return MethodQuality(
            element=self.element,
            method=self.method,
            detection_limit=self._limit or None,
            batches=pl.concat(each["lot"] for each in self._verdicts.values()).n_unique(),
            failed_batches=[
                FailedBatch(batch=lot, checks=kinds, quarantined=sizes.get(lot, 0))
                for lot, kinds in self._failures().items()
            ],
            standards=[_chart(own["standard"][0], own) for own in standards],
            blanks=_chart("Blanks", self.blanks) if len(self.blanks) else None,
            duplicates=_duplicates(self.pairs) if len(self.pairs) else None,
        )

    def _failures(self) -> dict[str, list[str]]:
        failures: dict[str, list[str]] = {}
        for kind, batches in self._verdicts.items():
            for lot in batches.filter("failed")["lot"]:
                failures.setdefault(lot, []).append(kind)
        return failures

    def _by_batch(self, kind: str, checks: pl.DataFrame) -> pl.DataFrame:
        """A named batch with no sample here is of no concern."""
        wanted = ~pl.col("named") | pl.col("lot").is_in(self._samples["lot"].unique().implode())
        checks = checks.filter(wanted, pl.col("failed").is_not_null())
        checks = checks.with_columns(misfit=(PPM / pl.col("expected")).log().abs() * pl.col("failed"))
        return checks.group_by("lot", maintain_order=True).agg(
            pl.col("ppm", "expected", "misfit").sort_by("misfit").last(),
            failed=pl.col("failed").mean() >= FAILED_SHARE[kind],
        )

    def _standards(self) -> pl.DataFrame:
        """One with no certificate is held to its campaign's median, so a steady bias is left to levelling."""
        certificates = _certificates(self._settings.certified, self.element)
        own = named_standards(self._results, self._settings)
        name = pl.col("material").fill_null("Standard")
        several = pl.col("campaign").n_unique() > 1
        own = own.with_columns(
            standard=pl.when(several).then(pl.format("{} in {}", name, "campaign")).otherwise(name),
            certificate=pl.Series(
                [certificates.get(simplified(each or "")) for each in own["material"]], dtype=pl.Float64
            ),
        )
        certificate = pl.col("certificate")
        change = PPM.log().diff()
        scatter = ((change - change.median()).abs().median() / 0.954).fill_nan(0).fill_null(0)  # drift adds none
        # Standards with no name may be several materials, whose results leap from one to the next.
        one_material = pl.col("material").first().is_not_null() | (change.abs().quantile(0.7, "lower") < WIDEST)
        judged = certificate.is_not_null() | ((pl.len() >= FEWEST) & one_material)
        own = own.with_columns(
            expected=pl.coalesce(certificate, PPM.median()).over("standard"),
            certified=certificate.is_not_null(),
            width=pl.when(judged)
            .then((3 * scatter).clip(upper_bound=WIDEST).clip(math.log1p(self._settings.tolerance)))
            .over("standard"),
        )
        own = own.with_columns(
            low=(pl.col("expected") / pl.col("width").exp() - 2 * self._limit).clip(0),
            high=pl.col("expected") * pl.col("width").exp() + 2 * self._limit,
        )
        too_low = PPM.lt(pl.col("low")) & (pl.col("censor") <= 0)
        return own.with_columns(failed=pl.when(pl.col("high") >= 0).then(too_low | (PPM.gt(pl.col("high")) & MEASURED)))

    def _blanks(self) -> pl.DataFrame:
        """A blank is contaminated if it holds more than barren rock and the samples do, or far more than the others."""
        blanks = self._results.filter(ROLE == Role.BLANK)
        usual = cast(float, self._samples["ppm"].median() or 0)
        clean = cast(float, blanks["ppm"].quantile(0.25, "lower") or 0)
        limit = max(min(max(BARREN * CRUST[self.element], usual), max(10 * clean, usual / 2)), NEAR_LIMIT * self._limit)
        return blanks.with_columns(expected=limit, high=limit, failed=MEASURED & PPM.gt(limit))

    def _pairs(self) -> pl.DataFrame:
        pairs = _with_originals(self._results)
        larger = pl.max_horizontal(PPM, "expected")
        clear = larger > NEAR_LIMIT * self._limit
        apart = larger > DUPLICATE_RATIO * pl.min_horizontal(PPM, "expected")
        pairs = pairs.with_columns(clear=clear, apart=clear & apart)
        judged = pl.col("clear").sum() >= FEWEST  # pairs near detection pass, or only the erratic ones would count
        habitual = pl.col("apart").sum() > pl.len() / 2
        return pairs.with_columns(
            failed=pl.when(judged).then(pl.col("apart") & (habitual | (self.element not in NUGGETY)))
        )


def named_standards(results: pl.DataFrame, settings: Quality) -> pl.DataFrame:
    """The standards' results. One with no `material` takes its sample's name, if that is certified or comes again."""
    own = results.filter(ROLE == Role.STANDARD)
    certified = [simplified(name) for name in settings.certified]
    known = pl.Series([simplified(name or "") in certified for name in own["name"]], dtype=pl.Boolean)
    again = pl.len().over("name") >= FEWEST
    return own.with_columns(material=pl.coalesce("material", pl.when(pl.lit(known) | again).then("name")))


def _certificates(certified: Mapping[str, Mapping[str, float]], element: str) -> dict[str, float]:
    return {simplified(name): values[element] for name, values in certified.items() if element in values}


def _detection_limit(results: pl.DataFrame) -> float:
    """The usual stated limit, or else a least value that many results share. Zero if there is neither."""
    stated = results.filter(~MEASURED)["ppm"].median()
    least = cast(float, results["ppm"].min() or 0)
    piled = max(FEWEST, len(results) / 50) <= (results["ppm"] == least).sum() < len(results) / 2
    return cast(float, stated or (least if piled or results["ppm"].has_nulls() else 0))


def _in_order(results: pl.DataFrame, files: list[str]) -> pl.DataFrame:
    """Add each result's `position`. Where no batch is named, one runs to the next standards or blanks."""
    results = results.with_columns(number=pl.col("order").cast(pl.Float64, strict=False))
    results = results.sort("file", "number", "order", ROW, nulls_last=True)
    control = ROLE >= Role.STANDARD
    starts = ~control & control.shift(fill_value=False)
    starts &= ((~control).cum_sum() > 1) & (control.cum_sum(reverse=True) > 0)
    lot = pl.col("lot").forward_fill().backward_fill().over("file")
    results = results.with_columns(lot=lot, named=lot.is_not_null(), run=starts.cum_sum().over("file"))
    shown = pl.lit(pl.Series(files, dtype=pl.String)).gather("file")
    span = (pl.col(ROW).min().over("file", "run"), pl.col(ROW).max().over("file", "run"))
    results = results.with_columns(
        lot=pl.coalesce(pl.format("batch {}", "lot"), pl.format("rows {} to {} of {}", *span, shown))
    )
    first = pl.int_range(pl.len()).alias("position")
    return results.with_columns(first).sort(pl.col("position").min().over("lot"), "position").with_columns(first)


def _with_originals(results: pl.DataFrame) -> pl.DataFrame:
    """Duplicates, with the `expected` result: that of the sample they name, or else the nearest, or the one before."""
    from scipy.spatial import KDTree

    samples = results.filter(ROLE <= Role.DUPLICATE)
    routine = samples.filter(ROLE == Role.SAMPLE)
    before = pl.when(ROLE == Role.SAMPLE).then("position").forward_fill()
    repeats = samples.with_columns(original=before).filter(ROLE == Role.DUPLICATE)
    original = repeats["original"].to_numpy().astype(float)
    if (placed := repeats["x"].is_not_null().to_numpy()).any() and len(routine):
        # Of the samples at one place, as down a hole, the nearest in order.
        tree = KDTree(routine["x", "y", "position"].to_numpy() * [1, 1, 1e-9])
        nearest = tree.query(repeats.filter(placed)["x", "y", "position"].to_numpy() * [1, 1, 1e-9])[1]
        original[placed] = routine["position"].to_numpy()[nearest]
    repeats = repeats.with_columns(original=pl.Series(original).fill_nan(None).cast(pl.Int64))
    names = samples.select("position", "medium", duplicate_of="name").rename(
        {"position": "stated", "medium": "its_medium"}
    )
    alike = pl.col("medium").is_null() | (pl.col("medium") == pl.col("its_medium"))
    stated = repeats.join(names, "duplicate_of").filter(alike).with_columns(original="stated")[repeats.columns]
    repeats = pl.concat([repeats.filter(pl.col("duplicate_of").is_null()), stated]).sort("position", "original")
    pair = pl.struct(a=pl.min_horizontal("position", "original"), b=pl.max_horizontal("position", "original"))
    repeats = repeats.filter(pair.is_first_distinct(), pl.col("position") != pl.col("original"))
    pairs = repeats.join(results.select(original="position", expected="ppm"), "original", maintain_order="left")
    return pairs.filter(PPM > 0, pl.col("expected") > 0)


def _chart(name: str, results: pl.DataFrame) -> Chart:
    first = results.row(0, named=True)
    return Chart(
        name=name,
        **{key: first.get(key) for key in ("low", "high")},
        expected=first["expected"] if "certified" in first else None,
        certified=first.get("certified", False),
        position=results["position"].to_list(),
        batch=results["lot"].to_list(),
        ppm=results["ppm"].round_sig_figs(6).to_list(),
        below=(results["censor"] < 0).to_list(),
        failed=results["failed"].fill_null(False).to_list(),
    )


def _duplicates(pairs: pl.DataFrame) -> Duplicates:
    a, b = pairs.filter("clear")["ppm", "expected"].to_numpy().T
    return Duplicates(
        precision=round(float(np.sqrt(np.mean(2 * ((a - b) / (a + b)) ** 2))), 4) if len(a) else None,
        batch=pairs["lot"].to_list(),
        original=pairs["expected"].round_sig_figs(6).to_list(),
        duplicate=pairs["ppm"].round_sig_figs(6).to_list(),
        failed=pairs["apart"].to_list(),
    )
