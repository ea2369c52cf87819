"""The column maps and vocabularies that are kept as data beside their readers."""

from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML


def packaged(name: str) -> Any:
    return YAML(typ="safe").load((files("gossan.datasets") / name).read_bytes())
