"""What the names in a mineral log stand for."""

import re
from functools import cache

from gossan.datasets.numbers import tidy
from gossan.datasets.packaged import packaged

VOCABULARY = packaged("scans/vocabulary.yaml")
SHORTEST_ABBREVIATION = 5  # as in Amorph and Hornbl


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", tidy(name).casefold())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


GROUPS = {plain(group): group for group in VOCABULARY["groups"]}
SPECIES = {plain(name): group for group, members in VOCABULARY["groups"].items() for name in members}
FEATURELESS = frozenset(map(plain, VOCABULARY["featureless"]))
FOREIGN = frozenset(map(plain, VOCABULARY["foreign"]))
KNOWN = frozenset({*GROUPS, *SPECIES, *VOCABULARY["mineral_words"]})


def is_rock(name: str) -> bool:
    return plain(name) not in FOREIGN


def is_mineral(name: str) -> bool:
    """Whether a result names a mineral, as against featureless rock or a piece of the tray."""
    return is_rock(name) and plain(name) not in FEATURELESS


def group_of(name: str) -> str:
    """A mineral of no known group stands for itself."""
    return SPECIES.get(plain(name)) or GROUPS.get(plain(name), name)


@cache
def sounds_like_a_result(header: str) -> bool:
    if plain(header) in KNOWN | FEATURELESS | FOREIGN:
        return True
    return any(map(_is_mineral_word, [*words(header), *re.findall("[a-z]+", header.casefold())])) or "kfs" in plain(
        header
    )


def _is_mineral_word(word: str) -> bool:
    if word in VOCABULARY["not_minerals"]:
        return False
    abbreviates = len(word) >= SHORTEST_ABBREVIATION and any(name.startswith(word) for name in KNOWN)
    return abbreviates or word in KNOWN or word.removesuffix("s") in KNOWN or word.endswith("ite")
