"""Judge a newly trained model on held-out ground, and save it with that judgement."""

from pathlib import Path
from typing import Any

import numpy as np

from gossan.models.validation import nearness, share_above, success
from gossan.stages.build import Build
from gossan.stages.fitting import Fitted
from gossan.stages.model import HELD_OUT, Model
from gossan.stages.training import Training
from gossan.store.files import write_json


def assess(build: Build, fitted: Fitted, folder: Path) -> None:
    training, sample = fitted.training, fitted.training.sample
    Model.of(fitted.scorer, sample.features, sample.at(sample.pool)).save(
        folder, training.job.settings.model.model_dump()
    )
    write_json(folder / "report.json", fitted.report)
    validation: dict[str, Any] = {"block": training.block, "buffer": training.buffer, "folds": len(training.folds)}
    if reason := training.unvalidated:
        validation["skipped"] = reason
    else:
        scores = fitted.held_out_scores()
        validation |= _success(training, scores)
        write_json(folder / HELD_OUT, _by_deposit(training, scores))
    write_json(folder / "metrics.json", {"training": _counts(training), "validation": validation})


def _by_deposit(training: Training, scores: np.ndarray) -> dict[str, Any]:
    """Enough to compare this model with a later one, deposit by deposit."""
    return {
        "block": training.block,
        "cells": training.cells[training.deposit].tolist(),
        "blocks": training.blocks[training.deposit].tolist(),
        "searched": share_above(scores[training.deposit], scores[training.unlabelled]).round(5).tolist(),
    }


def _success(training: Training, scores: np.ndarray) -> dict[str, Any]:
    results = {}
    for name, each in (("model", scores), ("control", nearness(training.xy, training.deposit, training.folds))):
        results[name] = success(each[training.deposit], each[training.unlabelled])
        if training.barren.any():
            results[name]["auc_against_barren"] = 1 - share_above(each[training.deposit], each[training.barren]).mean()
    return results


def _counts(training: Training) -> dict[str, int]:
    labels = training.job.labels
    deposits, barren = int(training.deposit.sum()), int(training.barren.sum())
    return {
        "deposits": deposits,
        "barren": barren,
        "background": int((training.unlabelled & training.taught).sum()),
        "sites_without_evidence": len(labels.deposits) + len(labels.barren) - deposits - barren,
    }
