"""A layer as an arithmetic expression of others, such as `log(soils_Cu / soils_Zn)`.

The text is parsed by `ast` and never run: only the forms listed here become steps. A layer whose name is
not an identifier is written `layer("mag-rtp")`. Comparisons, `and`, `or` and `not` give 1 or 0.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gossan.errors import InputError, listing, suggestion

MOST_CHARACTERS = 2000
MOST_DEPTH = 100

OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}


class Operation(NamedTuple):
    """Replace the last `operands` values by a function of them."""

    function: Callable[..., Any]
    operands: int


def _where(condition: np.ndarray, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, chosen, otherwise))


FUNCTIONS: dict[str, Operation] = {
    "abs": Operation(np.abs, 1),
    "exp": Operation(np.exp, 1),
    "log": Operation(np.log, 1),
    "log10": Operation(np.log10, 1),
    "sqrt": Operation(np.sqrt, 1),
    "min": Operation(np.minimum, 2),
    "max": Operation(np.maximum, 2),
    "where": Operation(_where, 3),
}
VARIADIC = ("min", "max")


@dataclass(frozen=True)
class Expression:
    steps: tuple[str | float | Operation, ...]  # layers, numbers and operations, in postfix order

    @classmethod
    def parse(cls, text: str, known: Collection[str], where: object = "expression") -> Expression:
        """Check `text` against the `known` layers. An error names `where` as its place."""
        parser = _Parser(" ".join(text.splitlines()).strip(), known, where)
        expression = cls(tuple(parser.steps(parser.tree(), 0)))
        if not expression.layers:
            raise InputError(where, "reads no layer", suggestion("", known))
        return expression

    @property
    def layers(self) -> list[str]:
        """The names of the layers that it reads."""
        return sorted({step for step in self.steps if isinstance(step, str)})

    def evaluate(self, layers: Mapping[str, np.ndarray]) -> np.ndarray:
        """The value at each cell, in float32 like the layers, so that `grade == 0.1` holds where it should.

        A step gives a gap where it is given one, or has no finite answer, as in `1 / 0` and `log(-1)`.
        `where` ignores the branch that it does not choose.
        """
        stack: list[np.ndarray] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, Operation):
                    given = [stack.pop() for _ in range(step.operands)][::-1]
                    value = step.function(*given)
                    if step.function is not _where:
                        value = np.where(reduce(np.logical_or, map(np.isnan, given)), np.float32(np.nan), value)
                else:
                    value = layers[step] if isinstance(step, str) else step
                value = np.asarray(value, np.float32)
                stack.append(np.where(np.isinf(value), np.float32(np.nan), value))
        return stack.pop()


def names_in(text: str) -> set[str]:
    """The layers that an expression seems to read, before it is known which exist. `parse` reports its faults."""
    try:
        nodes = list(ast.walk(_Parser(" ".join(text.splitlines()).strip(), (), "").tree()))
    except InputError:
        return set()
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    quoted = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return quoted | {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}


@dataclass(frozen=True)
class _Parser:
    text: str
    known: Collection[str]
    where: object

    def tree(self) -> ast.expr:
        if len(self.text) > MOST_CHARACTERS:
            raise self._too_big()
        if "#" in re.sub(r"\"[^\"]*\"|'[^']*'", "", self.text):  # Python would drop the rest without a word
            raise InputError(self.where, "holds a '#'", "Put comments outside the expression.")
        try:
            return ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError) as error:
            cause = f"'{self.text[:80]}' cannot be read ({getattr(error, 'msg', error)})"
            raise InputError(self.where, cause, 'Write it like log(a / b) + layer("c-1").') from error
        except (RecursionError, MemoryError) as error:
            raise self._too_big() from error

    def steps(self, node: ast.expr, depth: int) -> Iterator[str | float | Operation]:
        if depth > MOST_DEPTH:
            raise self._too_big()
        match node:
            case ast.Name():
                yield self._layer(self._written(node))  # Python would turn a µ into a Greek letter
            case ast.Call(ast.Name("layer"), [ast.Constant(str(name))], []):
                yield self._layer(name)
            case ast.Constant(int(number) | float(number)):
                if number > float(np.finfo(np.float32).max):
                    raise InputError(self.where, f"{self._written(node)[:80]} is too large", "Keep below 3e38.")
                yield float(number)
            case _:
                step, operands = self._operation(node)
                for n, operand in enumerate(operands, 1):
                    yield from self.steps(operand, depth + 1)
                    if n >= step.operands:
                        yield step

    def _operation(self, node: ast.expr) -> tuple[Operation, list[ast.expr]]:
        """A step and its operands. Any beyond its own number are folded in from the left."""
        match node:
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                return Operation(OPERATORS[type(operator)], 1), [operand]
            case ast.BinOp(left, binary, right) if type(binary) in OPERATORS:
                return Operation(OPERATORS[type(binary)], 2), [left, right]
            case ast.BoolOp(logical, operands):
                return Operation(OPERATORS[type(logical)], 2), operands
            case ast.Compare(left, tests, others) if all(type(test) in OPERATORS for test in tests):
                return Operation(partial(_chain, [OPERATORS[type(test)] for test in tests]), len(tests) + 1), [
                    left,
                    *others,
                ]
            case ast.Call(ast.Name(name), operands, []) if name != "layer":
                return self._function(name, len(operands)), operands
        raise InputError(self.where, f"'{self._written(node)[:80]}' is not allowed", _advice(node))

    def _function(self, name: str, given: int) -> Operation:
        if name not in FUNCTIONS:
            raise InputError(self.where, f"'{name}' is not a function", suggestion(name, FUNCTIONS))
        step = FUNCTIONS[name]
        more = name in VARIADIC
        if given < step.operands or (given > step.operands and not more):
            remedy = f"Give it {step.operands}{' or more' * more}."
            raise InputError(self.where, f"{name} is given {given} value{'s' * (given != 1)}", remedy)
        return step

    def _layer(self, name: str) -> str:
        if name in self.known:
            return name
        unquoted = [each for each in self.known if not each.isidentifier() and name in each and each in self.text]
        remedy = f'Write layer("{unquoted[0]}").' if unquoted else suggestion(name, self.known)
        raise InputError(self.where, f"'{name}' is not a layer", remedy)

    def _written(self, node: ast.expr) -> str:
        return ast.get_source_segment(self.text, node) or ""

    def _too_big(self) -> InputError:
        cause = f"is over {MOST_CHARACTERS} characters long or {MOST_DEPTH} operations deep"
        return InputError(self.where, cause, "Make parts of it layers of their own.")


def _chain(tests: list[np.ufunc], *values: np.ndarray) -> np.ndarray:
    """A comparison such as `1 < a <= 2`."""
    return reduce(np.logical_and, (test(*pair) for test, pair in zip(tests, pairwise(values), strict=True)))


def _advice(node: ast.expr) -> str:
    match node:
        case ast.BinOp(op=ast.BitXor()):
            return "Write a power as a ** b."
        case ast.Constant(str()) | ast.Attribute() | ast.Call(ast.Name("layer")):
            return 'Name such a layer like layer("mag-1.5").'
    return f"Use layers, numbers, + - * / **, comparisons, and, or, not, and {listing(FUNCTIONS)}."
