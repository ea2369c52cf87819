"""The gates of a `deposit_types` job: on its rows, its training deposits and its answers."""

from collections.abc import Mapping
from typing import Any

from gossan.store.manifest import Gate
from gossan.validations.edges import RETRAIN
from gossan.validations.gates import Rule, check

MOST_TERMS = 300
MOST_TYPES = 200
MOST_DEPOSITS = 50_000
IS_A_LIST = Rule("length", "cells hold lists", f"more than {MOST_TERMS} minerals and rocks", high=MOST_TERMS)


def training_gate(job: str, facts: Mapping[str, Any]) -> Gate:
    rules = [
        Rule(
            "types",
            "there are types to tell apart",
            "{file}: {types} types have {min_deposits} deposits or more that list a mineral, and a model needs 2. "
            "Check 'type' and 'minerals', or lower 'min_deposits'.",
            2,
        ),
        Rule(
            "named",
            "types are not too many",
            f"{{file}} has {{types}} types, and the limit is {MOST_TYPES}. Check 'type', or raise 'min_deposits'.",
            high=MOST_TYPES,
        ),
        Rule(
            "deposits",
            "deposits are not too many",
            f"{{file}} has {{deposits:,}} deposits, and the limit is {MOST_DEPOSITS:,}. Choose some with 'where'.",
            high=MOST_DEPOSITS,
        ),
    ]
    return Gate(edge="training", subject=job, checks=check([{**facts, "named": facts["types"]}], rules))


def answers_gate(job: str, facts: Mapping[str, Any]) -> Gate:
    rules = [
        Rule("unanswered", "every site has a type", "{unanswered} sites have no type. " + RETRAIN, 0, 0),
        Rule("excess", "probabilities sum to 1", "A site's probabilities miss 1 by {excess}. " + RETRAIN, 0, 1e-4),
    ]
    return Gate(edge="products", subject=job, checks=check([facts], rules))
