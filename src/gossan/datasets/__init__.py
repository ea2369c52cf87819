"""Readers for the formats that surveys publish, and the synthetic demo survey."""

from importlib import resources
from typing import Any

from ruamel.yaml import YAML


def packaged(name: str) -> Any:
    return YAML(typ="safe").load((resources.files("gossan.datasets") / name).read_bytes())
