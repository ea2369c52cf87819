"""The gates after ingestion. Each judges a summary: one row for each layer, feature, map or file."""

from collections.abc import Mapping, Sequence
from typing import Any

from gossan.config.files import Limits
from gossan.errors import listing
from gossan.store.manifest import Gate
from gossan.validations.gates import Rule, check

Summary = Sequence[Mapping[str, Any]]
FEWEST_SITES = 3
RETRAIN = "Run again with --retrain."
# Wide enough for any of the usual units, so that only a gap code or a wrong scale falls outside.
POSSIBLE = {
    "elevation": (-36_000, 30_000),
    "cover_thickness": (-500, 70_000),
    "magnetic": (-500_000, 500_000),
    "magnetic_rtp": (-500_000, 500_000),
    "gravity": (-20_000, 10_000_000),
}
LARGEST_CODE = 2**24  # float32 holds every whole number up to this


def raster_gate(source: str, files: Summary) -> Gate:
    rules = [Rule("overlaps", "each file overlaps the grid", "{file} lies outside the grid. Check its 'crs'.", 1)]
    return Gate(edge="source", subject=source, checks=check(files, rules))


def cube_gate(source: str, layers: Summary, limits: Limits) -> Gate:
    rules = [
        Rule(
            "valid",
            "no layer is empty",
            "Layer {name}, from {file}, has no value in the area. Check its 'crs' and 'nodata', or leave it out.",
            1,
        ),
        Rule(
            "coverage",
            "layers cover enough of the area",
            "Layer {name}, from {file}, covers only {coverage:.1%} of the area. Check it, or lower 'min_coverage'.",
            limits.min_coverage,
        ),
        Rule("extreme", "values are finite", "Layer {name}, from {file}, holds {extreme}. Check its scale."),
        Rule(
            "excess",
            "values are physically possible",
            "Layer {name}, from {file}, runs from {low:g} to {high:g}, outside {range}. Check its units and "
            "'nodata', or set 'range' under its 'gate'.",
            high=0,
        ),
        Rule(
            "largest_code",
            "class codes can be stored exactly",
            "Layer {name}, from {file}, has the class {largest_code:.0f}. Number classes below 16,777,216.",
            high=LARGEST_CODE - 1,
        ),
    ]
    names = [layer["name"] for layer in layers]
    expected = [{"name": name, "found": name in names, "names": listing(names)} for name in limits.expect]
    schema = Rule("found", "the expected layers exist", "There is no layer {name}, only {names}. Check the file.", 1)
    return Gate(
        edge="cube", subject=source, checks=check(layers, rules) + (check(expected, [schema]) if expected else [])
    )


def features_gate(features: Summary) -> Gate:
    rules = [
        Rule("count", "some evidence varies", "No layer varies across the area. Add evidence that does.", 1),
        Rule("extreme", "features are finite", "A feature holds {extreme}. Check the sources' values."),
    ]
    return Gate(edge="features", subject="the sampled features", checks=check(features, rules))


def training_gate(job: str, classes: Summary) -> Gate:
    rules = [
        Rule(
            "cells",
            "each class has enough sites",
            f"{{file}}: only {{cells}} {{name}} cells lie in the area and have evidence, and a model needs "
            f"{FEWEST_SITES}. Add sites, or check their 'crs' and 'where'.",
            FEWEST_SITES,
        )
    ]
    return Gate(edge="training", subject=job, checks=check(classes, rules))


def maps_gate(job: str, maps: Summary) -> Gate:
    rules = [
        Rule("unscored", "every cell with evidence is scored", "{unscored} cells have no score. " + RETRAIN, 0, 0),
        Rule("extreme", "scores are finite", "A score is {extreme}. " + RETRAIN),
    ]
    return Gate(edge="maps", subject=job, checks=check(maps, rules))


def release_gate(files: Summary) -> Gate:
    rules = [Rule("whole", "every file is whole", "{file} is missing or cut short. Check the disk, and run again.", 1)]
    return Gate(edge="release", subject="the staged files", checks=check(files, rules))
