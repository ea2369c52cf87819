import math
import operator
import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gossan.errors import InputError
from gossan.features.expressions import Expression

NAN = math.nan
LAYERS = {
    "a": np.array([4, 0, -2, NAN, 0.1], "f4"),
    "soils_Cu": np.array([2, 0, NAN, 1, 0], "f4"),
    "mag-1.5": np.array([1, 2, 3, 4, np.inf], "f4"),
    "Au_µg": np.arange(5),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a / soils_Cu", [2, NAN, NAN, NAN, NAN]),
        ("1 / (1 / a)", [4, NAN, -2, NAN, 0.1]),
        ("log(a)", [math.log(4), NAN, NAN, NAN, math.log(0.1)]),
        ("log10(exp(a)) * log(10)", [4, 0, -2, NAN, 0.1]),
        ("a ** 0", [1, 1, 1, NAN, 1]),
        ("-a ** 2", [-16, 0, -4, NAN, -0.01]),
        ("a + 9 ** 9 ** 9 ** 9", [NAN] * 5),
        ("max(a, soils_Cu, 1)", [4, 1, NAN, NAN, 1]),
        ("0 < a <= 0.1", [0, 0, 0, NAN, 1]),
        ("a > 1 or not soils_Cu and a != 0", [1, 0, NAN, NAN, 1]),
        ("where(a > 0, log(a) * 0, 7)", [0, 7, 7, NAN, 0]),
        (' layer("mag-1.5")\n + Au_µg\n', [1, 3, 5, 7, NAN]),
    ],
)
def test_values(text, expected):
    expression = pickle.loads(pickle.dumps(Expression.parse(text, LAYERS)))
    np.testing.assert_allclose(expression.evaluate(LAYERS), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("soil_cu * 2", "Did you mean 'soils_Cu'?"),
        ("sqr(a)", "Did you mean 'sqrt'?"),
        ("mag-1.5 * 2", 'Write layer("mag-1.5")'),
        ("'mag-1.5' * 2", 'like layer("'),
        ("a ^ 2", "a ** b"),
        ("log(a, 2)", "log is given 2 values. Give it 1."),
        ("min(a)", "Give it 2 or more."),
        ("1 + 2", "reads no layer"),
        ("", "cannot be read"),
        ("(a + 1", "never closed"),
        ("a\0", "cannot be read"),
        ("a * 1e999", "too large"),
        ("a # + soils_Cu\n + 1", "'#'"),
        ("a" + " + a" * 5000, "2000 characters"),
        ("-" * 1900 + "a", "100 operations"),
        ("__import__('os')", "not a function"),
        *((text, "not allowed") for text in ["a.T", "a[0]", "[a]", "lambda: a", "(b := a)", "abs(*a)", "abs(x=a)"]),
        *((text, "not allowed") for text in ["f'{a}'", "a is a", "a + 1j", "a + None", "layer(a)", "a @ a"]),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=f"^index: .*{re.escape(message)}"):
        Expression.parse(text, LAYERS, "index")


FORMS = {
    "({} + {})": operator.add,
    "({} - {})": operator.sub,
    "({} * {})": operator.mul,
    "({} / {})": operator.truediv,
    "({} < {})": operator.lt,
    "min({}, {})": min,
    "max({}, -{})": lambda x, y: max(x, -y),
    "sqrt({})": math.sqrt,
    "abs({})": abs,
    "where({}, {}, {})": lambda x, y, z: NAN if math.isnan(x) else y if x else z,
}


def by_hand(form, values):
    """One cell in plain Python."""
    if "where" not in form and any(map(math.isnan, values)):
        return NAN
    try:
        value = FORMS[form](*values)
    except (ZeroDivisionError, ValueError):
        return NAN
    return float(np.float32(value)) if abs(value) < 3.4e38 else NAN


def combined(form, operands):
    texts, cells, names = zip(*operands[: form.count("{}")], strict=True)
    return form.format(*texts), [by_hand(form, values) for values in zip(*cells, strict=True)], set().union(*names)


LEAVES = [(name, LAYERS[name].tolist(), {name}) for name in ("a", "soils_Cu")] + [("0.5", [0.5] * 5, set())]
TREES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(combined, st.sampled_from(list(FORMS)), st.tuples(inner, inner, inner)),
    max_leaves=30,
)


@settings(max_examples=200)
@given(TREES.filter(lambda tree: tree[2]))
def test_any_expression_agrees_with_plain_python_and_names_its_layers(tree):
    text, expected, names = tree
    expression = Expression.parse(text, LAYERS)
    assert expression.layers == sorted(names)
    np.testing.assert_array_equal(expression.evaluate({name: LAYERS[name] for name in names}), expected)


@pytest.mark.filterwarnings("ignore:invalid")
@settings(max_examples=300)
@given(st.lists(st.sampled_from([*LAYERS, *"+-*/()<,.'\"[]:= 1\\", "log(", "layer(", "not ", "if "]), max_size=8))
def test_any_text_gives_a_layer_or_a_message(words):
    try:
        expression = Expression.parse("".join(words), LAYERS)
    except InputError:
        return
    assert expression.evaluate(LAYERS).shape == (5,)
