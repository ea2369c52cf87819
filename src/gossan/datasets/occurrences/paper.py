"""Terms as Singer and Kouda (1997) had them. Their last rule, half the deposits of some type, is the model's."""

from collections.abc import Iterable
from functools import cache

from gossan.datasets.occurrences.vocabulary import MINERAL, ROCK, Term, is_vague, meaning, plain, table


@cache
def paper_mineral(term: Term) -> Term | None:
    """Close relatives are merged, and rock-forming minerals and vague terms are dropped."""
    known, name = meaning(term), plain(term).name
    if merged := next((each for each, names in table("mineral_names")["relatives"].items() if name in names), None):
        return Term(MINERAL, merged)
    return None if is_vague(term) or (known and known.role == "rock-forming") else Term(MINERAL, name)


def paper_rocks(terms: Iterable[Term]) -> set[Term]:
    """Which of the six groups a record's rocks fall in."""
    rules, rocks = table("rocks")["paper"], {term.name: meaning(term) for term in terms}
    groups = {trait for known in rocks.values() if known for trait in known.traits}
    is_marine = not rocks.keys().isdisjoint(rules["marine"]) and rocks.keys().isdisjoint(rules["subaerial"])
    setting = "marine" if is_marine else "subaerial"
    named = {f"{setting} {name}": finer for name, finer in rules["volcanic"].items()} | rules["other"]
    return {Term(ROCK, name) for name, finer in named.items() if not groups.isdisjoint(finer)}
