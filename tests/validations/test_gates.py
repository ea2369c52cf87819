import numpy as np

from gossan.validations.gates import RangeValidator, Rule


def test_a_validator_finds_the_same_rows_whatever_it_has_seen():
    rng, validator = np.random.default_rng(0), RangeValidator()
    rules = [Rule("a", "", "", -1, 1), Rule("a", "", "", 0, optional=True), Rule("b", "", "")]
    for size in (0, 1, 3, 30, 30, 3):
        a, b = (rng.choice([*rng.normal(size=12), np.nan, np.inf, -np.inf, 1, 0], size) for _ in "ab")
        expected = [~(np.abs(a) <= 1), (a < 0) | np.isinf(a), ~np.isfinite(b)]
        found = validator.breaches({"a": a, "b": b}, rules)
        assert [rows.tolist() for rows in found] == [np.flatnonzero(each).tolist() for each in expected]
