"""What a sample's several results for one element amount to, at the surface or down a hole."""

import polars as pl

from gossan.datasets.geochem.cells import Censor
from gossan.datasets.geochem.elements import ORE_GRADE
from gossan.datasets.geochem.headers import is_partial

PPM = pl.col("ppm")
MEASURED = pl.col("censor") == Censor.MEASURED
ROUND = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 7.5, 8.0]  # the digits of methods' ceilings
LOWEST_CEILING = 5  # ppm; beneath it, round grades of gold are common, and their repeats are no re-assays


def reconciled(found: pl.DataFrame, element: str, methods: list[str], sample: list[str]) -> pl.DataFrame:
    """The results that stand for the element. Those with the same values in the columns `sample` are of one sample."""
    found = _without_empty_limits(found)
    if found["method"].n_unique() == found["scale"].n_unique() == 1 and Censor.ABOVE not in found["censor"]:
        return found
    found = found.with_columns(same=found.select(sample).hash_rows())
    if found["same"].n_unique() < len(found):
        found = _reassayed(_total_iron(found, methods) if element == "Fe" else found, element, methods)
    return found.drop("same")


def _without_empty_limits(found: pl.DataFrame) -> pl.DataFrame:
    """A limit far above every measurement is a gap code, or says no more than one, unless it is the usual limit."""
    empty = found.select((pl.col("censor") < 0) & (PPM.filter(pl.col("censor") >= 0).max() < PPM / 2)).to_series()
    return found.filter(~empty.fill_null(False)) if 0 < empty.sum() <= len(found) / 2 else found


def _reassayed(found: pl.DataFrame, element: str, methods: list[str]) -> pl.DataFrame:
    """Put each ore-grade re-assay in the place of the result that reached its method's ceiling.

    An unmarked ceiling is a round number that is the greatest that its method gave. Since an archive's column may
    mix laboratories, so is a very round number of ore grade.
    """
    written = (PPM.cast(pl.Float64) / pl.col("scale")).round_sig_figs(3)
    digits = (written / 10 ** written.log10().floor()).round(2)
    greatest = digits.is_in(ROUND) & PPM.eq(PPM.max().over("batch", "method", "scale"))
    unmarked = MEASURED & (greatest | (digits.is_in([1.0, 5.0]) & PPM.ge(max(ORE_GRADE[element], LOWEST_CEILING))))
    whole = _method_in([not is_partial(method) for method in methods])
    found = found.with_columns(
        capped=(pl.col("censor") == Censor.ABOVE) | unmarked,
        best=pl.when(whole & (pl.col("censor") >= 0)).then(PPM).max().over("same"),
    )
    lifted = (pl.col("capped") & whole & (pl.col("best") > PPM * 1.001)).fill_null(False)
    found = found.filter(~(lifted.any().over("same") & PPM.eq_missing(pl.col("best"))))
    found = found.with_columns(
        ppm=pl.when(lifted).then("best").otherwise(PPM),
        censor=pl.when(lifted).then(Censor.MEASURED.value).otherwise("censor").cast(pl.Int8),
    )
    # Columns that differ only in their unit share a method, and a limit in one yields to a measurement in the other.
    if found["scale"].n_unique() > 1:
        found = found.filter(MEASURED.any().over("same", "method", "scale") | ~MEASURED.any().over("same", "method"))
    return found.drop("capped", "best")


def _total_iron(found: pl.DataFrame, methods: list[str]) -> pl.DataFrame:
    """FeO beside Fe2O3 is ferrous. Fe2O3 is then ferric if FeO often exceeds it, or a total is also given."""
    ferrous, ferric = (
        _method_in([method.split(" ")[0] == oxide and "TOT" not in method for method in methods])
        for oxide in ("FeO", "Fe2O3")
    )
    found = found.with_columns(
        two=pl.when(ferrous).then(PPM * MEASURED).mean().over("same"),
        three=pl.when(ferric).then(PPM.fill_null(0) * MEASURED).mean().over("same"),
    )
    exceeds = pl.col("two") > 1.05 * pl.col("three")
    has_total = _method_in(["TOT" in method for method in methods]).any().over("batch")
    summed = (ferric & exceeds.is_not_null() & ((exceeds.mean().over("batch") > 0.05) | has_total)).fill_null(False)
    summed &= pl.col("two") > 0
    found = found.with_columns(
        ppm=pl.when(summed).then(pl.col("two") + pl.col("three")).otherwise(PPM).cast(found["ppm"].dtype),
        censor=pl.when(summed).then(Censor.MEASURED.value).otherwise("censor").cast(pl.Int8),
    )
    return found.filter(~(ferrous & pl.col("three").is_not_null().filter(ferrous).any().over("batch"))).drop(
        "two", "three"
    )


def _method_in(chosen: list[bool]) -> pl.Expr:
    return pl.col("method").is_in([n for n, is_chosen in enumerate(chosen) if is_chosen])
