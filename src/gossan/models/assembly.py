"""From a name and settings, as a project file gives them, to a model that is ready to fit."""

from typing import Any

from gossan.models import estimator
from gossan.models.augmentation import Augmented
from gossan.models.base import Estimator
from gossan.models.hybrids import Hybrid
from gossan.models.tuning import Tuned

# Innermost first, each with the setting that may be given alone.
AROUND = {"hybrid": (Hybrid, "use"), "augment": (Augmented, "method"), "tune": (Tuned, "grid")}


class UnknownSettingError(ValueError):
    def __init__(self, setting: str, known: list[str]) -> None:
        super().__init__(f"There is no setting '{setting}': the settings are {', '.join(known)}")
        self.setting, self.known = setting, known


def make_model(name: str, settings: dict[str, Any] | None = None) -> Estimator:
    """A checked model. Any model also takes `hybrid`, `augment` and `tune`. A bad setting raises ValueError."""
    settings = settings or {}
    own = {key: value for key, value in settings.items() if key not in AROUND}
    model = _configured(estimator(name)(), own, also=[*AROUND])
    for key, (kind, main) in AROUND.items():
        if (given := settings.get(key)) is not None:
            in_full = isinstance(given, dict) and (key != "tune" or main in given)
            model = _configured(kind(model, seed=own.get("seed", 0)), given if in_full else {main: given}, also=[])
    return model


def _configured(model: Estimator, settings: dict[str, Any], also: list[str]) -> Estimator:
    known = [name for name in model.get_params(deep=False) if name != "model"]
    for setting in settings:
        if setting not in known:
            raise UnknownSettingError(setting, known + also)
    model.set_params(**settings)._validate_params()
    return model
