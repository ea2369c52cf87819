"""Read a project file, and say plainly what is wrong with it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from gossan.config.project import Project
from gossan.config.prospectivity import Model
from gossan.errors import InputError, suggestion


def load_project(file: Path) -> Project:
    try:
        document = YAML(typ="safe", pure=True).load(file.read_bytes())
    except OSError as error:
        raise InputError(file, f"cannot be opened ({error.strerror})", "Name a project file.") from error
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        problem = re.sub(r"\w+://\S+", "a URL", problem)  # it may hold a password
        raise InputError(
            f"{file}, line {mark.line + 1}" if mark else file,
            f"is not valid YAML ({problem})",
            "Indent with spaces, quote text that holds ':' or '\\' in single quotes, and save as UTF-8.",
        ) from error
    try:
        return Project.model_validate(document)
    except ValidationError as error:
        raise InputError(file, *_explain(dict(error.errors()[0]))) from error


def load_model(text: str) -> Model:
    """A model as it is typed on the command line."""
    try:
        return Model.model_validate(YAML(typ="safe", pure=True).load(text))
    except (YAMLError, ValidationError) as error:
        raise InputError(
            text, "is not a model", "Give a name, or settings such as {name: auto, trees: 800}."
        ) from error


def _explain(fault: dict[str, Any]) -> tuple[str, str]:
    """Pydantic's account of a fault, as a cause and a remedy."""
    keys = [str(key) for key in fault["loc"] if key != "[key]"]
    if keys[:1] == ["sources"]:
        del keys[2:3]  # pydantic puts the source's kind here
    place = f"'{'.'.join(keys)}'" if keys else "the project"
    match fault["type"]:
        case "value_error":
            cause, _, remedy = str(fault["ctx"]["error"]).partition(". ")
            return f"{place} {cause}", remedy if remedy.endswith(("?", ".")) else f"{remedy}."
        case "missing":
            return f"{place} is missing", "Add it."
        case "union_tag_not_found":
            return f"{place} has no 'kind'", "Add one, such as 'kind: raster'."
        case "union_tag_invalid":
            kind, kinds = fault["ctx"]["tag"], re.findall(r"\w+", fault["ctx"]["expected_tags"])
            return f"{place} has an unknown kind '{kind}'", suggestion(kind, kinds)
        case "model_type" | "dict_type" | "model_attributes_type":
            return f"{place} is not a set of keys", "Write it as 'key: value' pairs."
    return f"{place} cannot be {fault['input']!r:.60}", f"{fault['msg'].replace('Input', 'It', 1)}."
