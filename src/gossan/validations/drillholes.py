"""The gate on drillhole tables: rules for their rows, and for each table as a whole."""

from typing import Any

from gossan.config.files import Limits
from gossan.errors import listing
from gossan.store.manifest import Check
from gossan.validations.gates import Rule
from gossan.validations.rows import Audit

STATES = ("read", "left_out", "quarantined", "usable")
TABLES = [
    Rule(
        "excess",
        "few rows of any table are quarantined",
        "{quarantined} of {considered} rows are bad, over the {limit:.0%} limit. The first is {first}. "
        "Correct them, or raise 'max_quarantined' under its 'gate'.",
        high=0,
    ),
    Rule("usable", "every table has sound rows", "{files}: none of {read} rows is left. {remedy}", 1),
]


def _rule(column: str, expectation: str, complaint: str) -> Rule:
    """Each rule judges a column that is 1 for a sound row."""
    return Rule(column, expectation, complaint, low=1, optional=True)


FITS = _rule("fits", "rows fit the header", "more cells than the header has")
NAMED = _rule("named", "rows name a hole", "no hole is named")
PLACED = _rule("placed", "collars have possible coordinates", "a coordinate is missing or impossible")
READABLE = _rule("readable", "collars have possible measurements", "not a possible value; the rest of the row is used")
ONE_PLACE = _rule("one_place", "each hole has one collar", "an earlier row puts this hole somewhere else")
COLLARED = _rule("collared", "rows belong to a collar", "no collar has this name, or several do")
MEASURED = _rule("measured", "depths are possible", "a depth is missing or impossible")
ORDERED = _rule("ordered", "intervals run down the hole", "the interval is reversed, or has no length")
WITHIN = _rule("within", "depths lie within the hole", "deeper than the end of the hole")
DIPS = _rule("dips", "dips are possible", "the dip is missing or impossible")
BEARS = _rule("bears", "azimuths are possible", "the azimuth is missing or impossible")
ONE_WAY = _rule("one_way", "each station has one direction", "an earlier row gives this depth another direction")
ONWARD = _rule("onward", "holes do not double back", "it points back the way that the hole came")
APART = _rule("apart", "intervals do not overlap", "overlaps a shorter or earlier interval, which is used there")
ONE_ROCK = _rule("one_rock", "each interval has one rock", "an earlier row logs this interval as another rock")


class TableAudit(Audit):
    def summary(self, limits: Limits) -> dict[str, Any]:
        """The row that `TABLES` judges."""
        considered = self.counts["read"] - self.counts["left_out"]
        bad = self.counts["quarantined"]
        return {
            **self.counts,
            "usable": max(considered - bad, 0),
            "considered": considered,
            "excess": bad / max(considered, 1) - limits.max_quarantined,
            "limit": limits.max_quarantined,
            "files": listing(self._names.values(), 3),
            "first": self._first,
            "remedy": f"The first bad one is {self._first}." if bad else self.hints.get("filter", "Export it again."),
        }

    def by_row(self, table: str) -> list[Check]:
        return [Check(expectation=f"{table}: {name}", passed=True, failures=n) for name, n in self._failures.items()]
