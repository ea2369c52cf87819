"""What a header says was measured."""

import re
from typing import NamedTuple

from gossan.datasets.geochem.declared import VOCABULARY
from gossan.datasets.geochem.elements import ELEMENTS, OXIDES
from gossan.datasets.numbers import number, tidy
from gossan.datasets.units import unit_factor

FORMULAE = {formula.casefold(): formula for formula in ELEMENTS + OXIDES} | VOCABULARY["names"]
FORMULAE |= {oxide.casefold().replace("2o", "20").replace("o2", "02"): oxide for oxide in OXIDES}  # Al203, Si02
COMPANIONS = {word: part for part, words in VOCABULARY["companions"].items() for word in words}


class Analyte(NamedTuple):
    formula: str
    unit: str | None = None
    method: str = ""
    limit: float | None = None  # of detection, in `unit`
    part: str = "value"  # or what the column says about another: its flag, limit, unit or method


def parse_header(header: str) -> Analyte | None:
    """Read headers such as `Cu`, `Au_ppb`, `Fe2O3 (%)`, `u_dn_ppm`, `Zn_flag` and `Ag ICP-MS mg/kg 0.03`."""
    header = re.sub(r"(?i)^(\w+?)[-./:]?(ppm|ppb|pct)(?![^\W_])", r"\1 \2", tidy(header))
    header = re.sub(r"(?i)^(total[ _])?[a-z]+[ _]as[ _](?=[a-z]{1,2}\d?o\d*(?![^\W_]))", "", header)  # Fe as Fe2O3
    header = re.sub(r"(?i)^(fe|feo|fe2o3)(\*|[ _(-]+t(?![^\W_])\)?)", r"\1T", header)
    header = re.sub(r"^([A-Z][a-z]?) ?(\d*) ?O ?(\d*)(?![^\W_])", r"\1\2O\3", header)  # Fe2 O3
    first, words = _name_and_rest(header)
    total = re.fullmatch(r"((?i:fe|feo|fe2o3)(?=(?i:t|tot|total)$)|Cu(?=T$)).*|T(Cu|Fe|FeO|Fe2O3|FE2O3)", first)
    if not (formula := FORMULAE.get(((total[1] or total[2]) if total else first).casefold())):
        return None
    part = COMPANIONS.get(words[-1].casefold(), "value") if words else "value"
    unit, words = _take_unit(words if part == "value" else words[:-1])
    limit = number(words[-1], ".") if unit and words and header.endswith(f" {words[-1]}") else None
    method = [word.casefold() for word in (words[:-1] if limit else words) if word != "/"] + ["total"] * bool(total)
    any_method = unit and first.casefold() not in VOCABULARY["names"]  # "iron oxide" and the like are compounds
    others = [word for word in method if word != formula.casefold()]
    if any(map(_is_something_else, others)) or not (any_method or all(map(_is_method, others))):
        return None
    return Analyte(formula, unit, " ".join(method).upper(), limit, part)


def _name_and_rest(header: str) -> tuple[str, list[str]]:
    first, *words = re.findall(r"%|(?:\d,\d|[^\s_()\[\],%])+", header) or [""]
    if words and (unit_factor(first) or (_is_method(first.casefold()) and words[0].casefold() in FORMULAE)):
        first, words[0] = words[0], first
    name, _, method = first.partition("-")  # as in Au-AA23
    return (name, [method, *words]) if _is_method(method.casefold()) else (first.rstrip(".:"), words)


def _take_unit(words: list[str]) -> tuple[str | None, list[str]]:
    for length in (2, 1):  # `mg_kg` and `wt %` are two words
        for n in range(len(words) - length + 1):
            if unit_factor(unit := "".join(words[n : n + length])):
                return unit, words[:n] + words[n + length :]
    return None, words


def _is_something_else(word: str) -> bool:
    """Whether a word after an element makes the column a sum, a ratio, a statistic or a result in water."""
    named = word.lstrip("+/&") in FORMULAE and word not in VOCABULARY["not_symbols"]
    parts = {word, *re.findall("[a-z]{3,}", word)}
    return named or not parts.isdisjoint(VOCABULARY["not_assays"])


def is_partial(method: str) -> bool:
    """FeO is only the ferrous part of the iron, unless it says otherwise, as soluble copper is part of the copper."""
    words = re.findall("[a-z]+", re.sub(r"(\d|two|three|four|multi|mixed)\W*acid", "", method.casefold()))
    return (method.startswith("FeO") and "TOT" not in method) or not set(VOCABULARY["partial"]).isdisjoint(words)


def _is_method(word: str) -> bool:
    return bool(set(re.findall("[a-z]+", word)) & set(VOCABULARY["methods"]))
