"""Judge a newly trained model on held-out ground, and save it with that judgement."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from gossan.errors import InputError
from gossan.jobs.plans import HELD_OUT, HeldOut
from gossan.jobs.prospectivity.doubt import Doubt
from gossan.jobs.prospectivity.fitting import Fitted, fit
from gossan.jobs.prospectivity.labels import noted_labels
from gossan.jobs.prospectivity.model import LEARNT, UNDERSTANDING, Model
from gossan.jobs.prospectivity.sampling import COVER, Training
from gossan.jobs.prospectivity.stored import stored_cube
from gossan.jobs.prospectivity.understanding import negatives, understand
from gossan.jobs.protocol import Job
from gossan.models import Scorer
from gossan.models.prospectivity import evaluation
from gossan.models.prospectivity.evaluation import nearness, share_above, success
from gossan.models.splitters import Fold
from gossan.models.windows import cropped
from gossan.store.files import write_json
from gossan.store.workers import in_parallel

SHAPES_WITHIN = 0.8  # the share of lines and bodies on measured ground which shows that they were mapped there alone


def assess(job: Job, fitted: Fitted, folder: Path) -> None:
    training, sample = fitted.training, fitted.training.sample
    model, about = Model.of(fitted.scorer, sample.features, sample.at(sample.pool)), training.settings.model
    validation: dict[str, Any] = {"block": training.block, "buffer": training.buffer, "folds": len(training.folds)}
    folds = evaluation.random_folds(training.deposit, training.barren)
    at_random = _refitted(job, fitted, folds) if training.settings.validated else []
    blocked = bool(fitted.fold_scorers) and training.needs_labels
    if reason := training.unvalidated:
        validation["skipped"] = reason
    else:
        scores = fitted.held_out_scores()
        area = searched_ground(job, training)
        validation |= _held_out(training, scores, area) | _by_cover(job, training, scores, area)
        validation["classification"] = _classes(training, scores, area)
        validation["share_with_data"] = area.sum() / training.unlabelled.sum()
        write_json(folder / HELD_OUT, HeldOut(**_by_deposit(training, scores, area)).model_dump())
        if blocked and at_random:
            validation["random_split"] = _random_split(fitted, folds, at_random, area)
    if training.settings.validated:
        doubt = _explain(job, fitted, model, fitted.fold_scorers if blocked else at_random, folder)
        doubt.save(model, folder, about.model_dump())
        model = replace(model, layers=model.layers.union(*(refit.layers for refit in doubt.refits)))
    model.save(folder, about.model_dump())
    write_json(folder / LEARNT, fitted.report)
    validation = evaluation.SpatialValidation.model_validate(validation).model_dump()
    write_json(folder / "metrics.json", {"training": _counts(job, training), "validation": validation})


def searched_ground(job: Job, training: Training) -> np.ndarray:
    """The unlabelled rows that deposits are ranked against. Ground with no data is never rightly rejected."""
    measured, at_shapes = training.sample.surveyed
    has_data = np.isin(training.cells, measured)
    if len(at_shapes) and np.isin(at_shapes, measured).mean() < SHAPES_WITHIN:
        known = np.r_[at_shapes, training.cells[~training.unlabelled]]
        outline = shapely.multipoints(np.column_stack(job.grid.centres(known))).convex_hull
        has_data |= shapely.intersects_xy(outline, *job.grid.centres(training.cells))
    ground = training.unlabelled & has_data
    return ground if ground.any() else training.unlabelled


def _explain(job: Job, fitted: Fitted, model: Model, refits: list[Scorer], folder: Path) -> Doubt:
    training, used = fitted.training, fitted.scorer.pruned()[0]
    account, reliance = understand(job, stored_cube(job.arrays), fitted)
    taught = training.inputs(training.taught)
    own = cropped(taught, 0)[:, used]
    medians = np.ma.median(np.ma.masked_invalid(own), axis=0).filled(0)
    write_json(folder / UNDERSTANDING, account | {"medians": medians.tolist()})
    models = [Model.of(each, training.sample.features, taught[:1]) for each in refits]  # never asked for percentiles
    return Doubt.of(model, models, own, reliance[used])


def _refitted(job: Job, fitted: Fitted, folds: list[Fold]) -> list[Scorer]:
    """A model for each fold, unless the sites are too few to be shared out."""
    scorers = in_parallel(job.workers, "refit", "models", partial(_fit, fitted), (fold.train for fold in folds))
    return [] if None in scorers else scorers


def _fit(fitted: Fitted, rows: np.ndarray) -> Scorer | None:
    with suppress(InputError):
        return fit(fitted.estimator, fitted.training, rows).scorer
    return None


def _by_deposit(training: Training, scores: np.ndarray, area: np.ndarray) -> dict[str, Any]:
    """Enough to compare this model with a later one, deposit by deposit."""
    return {
        "block": training.block,
        "cells": training.cells[training.deposit].tolist(),
        "blocks": training.blocks[training.deposit].tolist(),
        "searched": share_above(scores[training.deposit], scores[area]).round(5).tolist(),
    }


def _held_out(training: Training, scores: np.ndarray, area: np.ndarray) -> dict[str, Any]:
    deposit = training.deposit
    blocks = training.blocks
    results, searched = {}, []
    for name, each in (("model", scores), ("control", nearness(training.xy, deposit, training.folds))):
        results[name] = evaluation.searching(each[deposit], each[area], blocks[deposit]).model_dump()
        searched.append(share_above(each[deposit], each[area]))
        if training.barren.any():
            results[name]["auc_against_barren"] = 1 - share_above(each[deposit], each[training.barren]).mean()
    return evaluation.against_control(searched[0], searched[1], blocks[deposit]).model_dump() | results


def _classes(training: Training, scores: np.ndarray, area: np.ndarray) -> dict[str, Any]:
    rows = training.deposit | (negatives(training) & (area | training.barren))
    results = evaluation.classification(scores[rows], training.deposit[rows], training.blocks[rows])
    return {"against": training.settings.background, **results.model_dump()}


def _random_split(fitted: Fitted, folds: list[Fold], scorers: list[Scorer], area: np.ndarray) -> dict[str, Any]:
    training = replace(fitted.training, folds=folds)
    scores = fitted._replace(training=training, fold_scorers=scorers).held_out_scores()
    classes = _classes(training, scores, area)
    return {
        "note": "Optimistic: neighbouring rows fall on both sides of a random split.",
        **{name: classes[name] for name in ("auc", "accuracy")},
        **success(scores[training.deposit], scores[area]).model_dump(),
    }


def _by_cover(job: Job, training: Training, scores: np.ndarray, area: np.ndarray) -> dict[str, Any]:
    if training.cover is None:
        return {}
    source = next(each.source for each in stored_cube(job.arrays).layers.values() if each.quantity == COVER)
    bands = evaluation.by_cover(scores, training.deposit, area, training.cover)
    return {"by_cover": {"source": source, "bands": bands}}


def _counts(job: Job, training: Training) -> dict[str, int]:
    labels = noted_labels(job)
    deposits, barren = int(training.deposit.sum()), int(training.barren.sum())
    return {
        "deposits": deposits,
        "barren": barren,
        "background": int((training.unlabelled & training.taught).sum()),
        "sites_without_evidence": len(labels.deposits) + len(labels.barren) - deposits - barren,
    }
