"""Write reference.md from the project file's schema. Run it with `make docs`."""

import ast
import inspect
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import gossan.config
from gossan.config.files import File
from gossan.config.project import Operations, Project

PAGE = Path(__file__).with_name("reference.md")
OPENING = """# Project-file reference

Every key of [the project file](project-file.md). `make docs` writes this page from the schema in `src/gossan/config`.
A key that takes a list of text or of numbers also takes one alone.
"""
SHARED = {
    "Rows": "A table",
    "File": "A file",
    "Limits": "Limits of a gate",
    "UserExpectation": "An expectation",
}  # described once, under these titles
SCALARS = {"string": "text", "number": "number", "integer": "whole number", "boolean": "`true`, `false`"}

Schema = dict[str, Any]


def _docstrings() -> dict[str, dict[str, str]]:
    """Each class's, by key, with those that it inherits. Pydantic could read them, but would do so in every run."""
    sources = [ast.parse(file.read_bytes()) for file in Path(gossan.config.__file__).parent.glob("*.py")]
    classes = {node.name: node for source in sources for node in source.body if isinstance(node, ast.ClassDef)}

    def of(node: ast.ClassDef) -> dict[str, str]:
        bases = [classes[name] for name in map(ast.unparse, reversed(node.bases)) if name in classes]
        found = {key: text for base in bases for key, text in of(base).items()}
        for pair in pairwise(node.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[key] = inspect.cleandoc(text)
        return found

    return {name: of(node) for name, node in classes.items()}


class Reference:
    def __init__(self) -> None:
        top = Project.model_json_schema()
        top["properties"] = dict(sorted(top["properties"].items(), key=lambda item: item[0] in Operations.model_fields))
        self.parts: dict[str, Schema] = top.pop("$defs") | {"Project": top, "File": File.model_json_schema()}
        for name, docstrings in _docstrings().items():
            for key, schema in self.parts.get(name, {}).get("properties", {}).items():
                if key in docstrings:
                    schema["description"] = docstrings[key]
        self.titles = {"Project": "The top level"}
        self._name_parts("Project", "")
        self.titles |= SHARED

    def page(self) -> str:
        return "\n".join([OPENING, *(line for name in self.titles for line in self._section(name))])

    def _name_parts(self, name: str, place: str) -> None:
        """Each part is called after the first place in the file where it stands."""
        for key, schema in self._own_keys(name)[0].items():
            for part, suffix in _parts_in(schema):
                if part not in self.titles and part not in SHARED:
                    kind = self.parts[part].get("properties", {}).get("kind", {}).get("const")
                    title = _source_title(kind) if kind else f"`{place}{key}{suffix}`"
                    taken = title in self.titles.values()
                    self.titles[part] = f"{title} with `{self.parts[part]['required'][0]}`" if taken else title
                    self._name_parts(part, f"{kind}." if kind else f"{place}{key}{suffix}.")

    def _own_keys(self, name: str) -> tuple[dict[str, Schema], str | None]:
        """A part's keys, less those of the shared part that it extends; and that part."""
        keys = {key: schema for key, schema in self.parts[name].get("properties", {}).items() if key != "kind"}
        for base in SHARED:
            if base != name and (inherited := self.parts[base]["properties"]).keys() <= keys.keys():
                return {key: schema for key, schema in keys.items() if schema != inherited.get(key)}, base
        return keys, None

    def _section(self, name: str) -> Iterator[str]:
        part, (keys, base) = self.parts[name], self._own_keys(name)
        also = f"It also takes the keys of {self._link(base)}." if base else ""
        yield from [f"## {self.titles[name]}", "", _one_line(f"{part.get('description', '')} {also}"), ""]
        if keys:
            yield from ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
        required = part.get("required", [])
        for key, schema in sorted(keys.items(), key=lambda item: item[0] not in required):
            if "description" not in schema:
                raise ValueError(f"{name}.{key} has no docstring")
            default = "required" if key in required else _default(schema.get("default"))
            yield f"| `{key}` | {self._takes(schema)} | {default} | {_one_line(schema['description'])} |"
        yield from [""] * bool(keys)

    def _link(self, name: str) -> str:
        anchor = "".join(letter for letter in self.titles[name].lower() if letter.isalnum() or letter in " _-")
        words = re.sub(r"An? (`.*`) source", r"\1", self.titles[name])
        return f"[{words[0].lower()}{words[1:]}](#{anchor.replace(' ', '-')})"

    def _takes(self, schema: Schema) -> str:
        if "$ref" in schema:
            return self._link(schema["$ref"].rpartition("/")[2])
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return " or ".join(dict.fromkeys(self._takes(each) for each in choices if each.get("type") != "null"))
        if values := schema.get("enum") or [schema.get("const")] * ("const" in schema):
            return ", ".join(f"`{value}`" for value in values)
        if fixed := schema.get("prefixItems"):
            return f"{len(fixed)} numbers"
        if schema.get("type") == "array":
            return f"list of {self._takes(schema['items'])}"
        if schema.get("type") == "object":
            inner = schema.get("additionalProperties")
            return f"by name: {self._takes(inner)}" if isinstance(inner, dict) else "keys"
        return SCALARS.get(schema.get("type", ""), "any value") + _bounds(schema)


def _source_title(kind: str) -> str:
    return f"{'An' if kind[0] in 'aeiou' else 'A'} `{kind}` source"


def _parts_in(schema: Any, suffix: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(schema, list):
        yield from (found for each in schema for found in _parts_in(each, suffix))
    elif isinstance(schema, dict) and "$ref" in schema:
        yield schema["$ref"].rpartition("/")[2], suffix
    elif isinstance(schema, dict):
        yield from _parts_in([schema.get(key) for key in ("anyOf", "oneOf", "items")], suffix)
        yield from _parts_in(schema.get("additionalProperties"), f"{suffix}.NAME")


def _bounds(schema: Schema) -> str:
    words = {"minimum": "from", "exclusiveMinimum": "over", "maximum": "to", "exclusiveMaximum": "under"}
    return "".join(f" {word} {schema[key]:,g}" for key, word in words.items() if key in schema)


def _default(value: Any) -> str:
    if value is None or isinstance(value, dict) or value in ("", []):
        return ""
    return "`" + json.dumps(value).replace('"', "").removesuffix(".0") + "`"


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


if __name__ == "__main__":
    PAGE.write_text(Reference().page(), encoding="utf-8")
