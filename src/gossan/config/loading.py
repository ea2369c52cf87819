"""Read a project file, and say plainly what is wrong with it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAMLError

from gossan.config.dialect import parse
from gossan.config.project import Project
from gossan.config.prospectivity import Model
from gossan.errors import InputError, suggestion

QUOTING = "Indent with spaces. Put single quotes round text that holds ': ' or '\\', or starts with one of *%@>."


def load_project(file: Path) -> Project:
    try:
        document = parse(file.read_bytes())
    except OSError as error:
        raise InputError(file, f"cannot be opened ({error.strerror})", "Name a project file.") from error
    except UnicodeError as error:
        raise InputError(file, "is not UTF-8 text", "Save it again, with that encoding.") from error
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        problem = re.sub(r"\w+://\S+", "a URL", problem)  # it may hold a password
        raise InputError(
            f"{file}, line {mark.line + 1}" if mark else file,
            f"is not valid YAML ({problem})",
            "Remove one of the two." if "duplicate key" in problem else QUOTING,
        ) from error
    try:
        return Project.model_validate(document)
    except ValidationError as error:
        faults = [(_keys(document, each["loc"], each["type"] == "missing"), dict(each)) for each in error.errors()]
        # A key that takes several forms has a fault for each. The form that was meant is the one that got furthest.
        first = [(keys, fault) for keys, fault in faults if keys[: len(faults[0][0])] == faults[0][0]]
        raise InputError(file, *_explain(*max(first, key=lambda each: len(each[0])))) from error


def load_model(text: str) -> Model:
    """A model as it is typed on the command line."""
    try:
        return Model.model_validate(parse(text.encode()))
    except (YAMLError, ValueError) as error:
        raise InputError(
            text, "is not a model", "Give a name, or settings such as {name: auto, trees: 800}."
        ) from error


def _keys(document: Any, location: tuple[int | str, ...], missing: bool) -> list[str]:
    """The keys that lead to a fault, without the names that pydantic adds for the forms that it tried."""
    keys = []
    for key in location[: -1 if missing else None]:
        held = dict(enumerate(document)) if isinstance(document, list) else document
        if isinstance(held, dict) and key in held:
            keys.append(next(str(typed) for typed in held if typed == key))
            document = held[key]
    return keys + [str(location[-1])] * missing if location else keys


def _explain(keys: list[str], fault: dict[str, Any]) -> tuple[str, str]:
    """Pydantic's account of a fault, as a cause and a remedy."""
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
            return f"{place} is not a set of keys", "Write it as 'key: value' pairs, indented beneath it."
        case "list_type" | "tuple_type":
            return f"{place} is not a list", "Write it in brackets, like [a, b]."
        case "date_from_datetime_parsing":
            return f"{place} cannot be {fault['input']!r:.60}", "Write a year, or a date like 1994-12-31."
    return f"{place} cannot be {fault['input']!r:.60}", f"{fault['msg'].replace('Input', 'It', 1)}."
