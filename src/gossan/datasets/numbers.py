"""Numbers as people write them: either decimal mark, grouped thousands, and words for nothing."""

import re
import unicodedata
from collections.abc import Iterable

NOTHING = frozenset({"", "-", "--", ".", "*", "#n/a", "n.a.", "n/a", "na", "nan", "none", "null"})
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = r"[1-9]\d{0,2}(?P<gap>[GROUP '\u2019])\d{3}((?P=gap)\d{3})*"
_NUMBER = rf"[+-]?((\d+|{_GROUPED})([MARK]\d*)?|[MARK]\d+)([eE][+-]?\d+)?"
_WITH_MARK = {
    mark: re.compile(_NUMBER.replace("MARK", mark).replace("GROUP", group), re.ASCII) for mark, group in (".,", ",.")
}
_PART = r"\d{1,3}(?:[.,]\d+)?"
# Degrees, minutes and seconds, after `tidy`, which makes an o of the ordinal sign and parts spacing accents.
_ANGLE = re.compile(
    rf"(?P<before>[NSEWnsew]?)\s*(?P<sign>[+-]?)\s*(?P<d>{_PART})"
    rf"(?:(?:[^\w.,]|[od]|deg)+(?P<m>{_PART})(?:(?:[^\w.,]|m|min)+(?P<s>{_PART}))?)?"
    r"(?:[^\w<>%?]|[odm]|deg|min|sec)*?(?P<after>[NSEWnsew]?)"
)


class AmbiguousNumberError(ValueError):
    """A number such as 1,234, in a table that shows nowhere what its commas mean."""


def tidy(text: str) -> str:
    """Plain digits, signs and spaces in place of their typographic forms."""
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2013", "-").strip()


def number(text: str, decimal: str | None) -> float | None:
    """The number in tidied text, if it is one. `decimal` settles only what the text itself does not."""
    if AMBIGUOUS.fullmatch(text):
        if not decimal and "," in text:
            raise AmbiguousNumberError(text)
        marks = [decimal or "."]
    else:
        marks = _possible_marks(text)
    if not marks:
        return None
    return float(re.sub(rf"[^\d{marks[0]}eE+-]", "", text).replace(",", "."))


def degrees(text: str) -> float | None:
    """The angle in tidied text such as 27°07'19"S, S 27 07.32, -27:07:19 or 27.122S, if it is one."""
    text = re.sub(r"(m\s*[\d.,]+)s", r"\1 ", text)  # seconds, and not south, as in 27d07m19s
    if not (found := _ANGLE.fullmatch(text)) or (found["before"] and found["after"]):
        return None
    parts = [float(part.replace(",", ".")) for part in found.group("d", "m", "s") if part]
    side = (found["before"] or found["after"]).upper()
    if any(part % 1 for part in parts[:-1]) or any(part > 60 for part in parts[1:]) or parts[0] > 360:
        return None
    if found["sign"] == "-" and side in ("N", "E"):
        return None
    size = sum(part / 60**n for n, part in enumerate(parts))
    return -size if found["sign"] == "-" or side in ("S", "W") else size


def marks_shown(cells: Iterable[str | None]) -> set[str]:
    """The decimal marks that a column's cells prove. A column of mostly words proves none."""
    readings = [_possible_marks(tidy(cell).lstrip("<>≤≥= ")) for cell in set(cells) if cell]
    if 2 * sum(map(bool, readings)) < len(readings):
        return set()
    return {marks[0] for marks in readings if len(marks) == 1}


def _possible_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
