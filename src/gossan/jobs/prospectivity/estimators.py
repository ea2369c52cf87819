"""From a job's settings to the model that it trains. A learning library is loaded only to make one."""

from pathlib import Path
from typing import TYPE_CHECKING

from gossan.config.jobs import Prospectivity
from gossan.errors import InputError, suggestion

if TYPE_CHECKING:
    from gossan.models.prospectivity.base import Estimator

SCORER = "scorer"


def is_default(settings: Prospectivity) -> bool:
    """Whether its model needs no checking, which spares loading scikit-learn."""
    return settings.model.name == "auto" and not settings.model.model_extra and bool(settings.deposits)


def make_estimator(job: str, settings: Prospectivity, file: Path, checkpoints: Path | None = None) -> "Estimator":
    """The job's model, with its settings checked."""
    from gossan.features.neighbourhood import REACH
    from gossan.models import MODELS
    from gossan.models.prospectivity.composition import UnknownSettingError, make_model

    place, name, given = f"'prospectivity.{job}.model'", settings.model.name, dict(settings.model.model_extra or {})
    if name not in MODELS:
        raise InputError(file, f"{place} is an unknown model, '{name}'", suggestion(name, MODELS))
    if start := starting_point(settings, file):
        given["start_from"] = start
    try:
        model = make_model(name, given)
        if checkpoints and model.stops_early:
            model = make_model(name, given | {"checkpoints": checkpoints})
    except UnknownSettingError as error:
        raise InputError(
            file, f"{place} has an unknown key '{error.setting}'", suggestion(error.setting, error.known)
        ) from error
    except ValueError as error:
        raise InputError(file, f"{place} has a setting out of range", str(error)) from error
    if model.reach > REACH:
        raise InputError(file, f"{place} reads past the limit of {REACH} cells around each", "Use a smaller patch.")
    if model.needs_labels and not settings.deposits:
        raise InputError(file, f"'prospectivity.{job}.deposits' is missing", f"Add it: {name} learns from deposits.")
    return model


def starting_point(settings: Prospectivity, file: Path) -> Path | None:
    """The saved network that the job's model starts from, if any."""
    start = settings.model.starting_folder
    return file.absolute().parent / start / SCORER if start else None
