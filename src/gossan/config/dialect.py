"""YAML as people type it. The standard would read some of it as other than they meant, and say nothing."""

import json
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.nodes import MappingNode, ScalarNode

PATHS = ("path", "area", "output", "aliases", "surface")
CURLY_QUOTES = re.compile("[\u201c\u201e](.*)[\u201d\u201c]|\u2018(.*)\u2019")
SPACING = re.compile("^[ \xa0]*(- |-\xa0)?|:\xa0", re.MULTILINE)  # where text from a web page has no-break spaces


def parse(content: bytes) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    text = content.decode(json.detect_encoding(content))
    return yaml.load(SPACING.sub(lambda spaces: spaces[0].replace("\xa0", " "), text))


class _Typed:
    """A number that is still `007` or `2024.10` wherever text is wanted."""

    text: str
    real: Any

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return format(self.real, spec)  # as libraries pass their settings on


class _Whole(_Typed, int):
    pass


class _Decimal(_Typed, float):
    pass


class _Constructor(SafeConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if node.tag == "tag:yaml.org,2002:timestamp":
            return node.value  # it may be a name, and a key that takes a date parses it
        value = super().construct_object(node, deep)
        if not isinstance(node, ScalarNode) or node.style:
            return value
        if type(value) in (int, float) and str(value) != node.value:
            value = (_Whole if isinstance(value, int) else _Decimal)(value)
            value.text = node.value
        quoted = CURLY_QUOTES.fullmatch(node.value)
        return quoted[1] or quoted[2] or "" if quoted else value

    def flatten_mapping(self, node: MappingNode) -> None:
        for key, value in node.value:
            may_escape = key.value in PATHS and isinstance(value, ScalarNode) and value.style == '"'
            if may_escape and re.search("[\0-\x1f\x85\u2028\u2029]", value.value):
                raise ConstructorError(None, None, "a '\\' between double quotes is an escape", value.start_mark)
        super().flatten_mapping(node)
