"""Rows of free text into rows of numbered terms, with an account of what was not understood."""

from collections import Counter
from typing import Any

import polars as pl

from gossan.config.deposit_types import Classifier, Synonyms
from gossan.datasets.occurrences.paper import paper_mineral, paper_rocks
from gossan.datasets.occurrences.vocabulary import MINERAL, ROCK, Term, Vocabulary, is_vague, meaning, plain, table

TERMS = pl.List(pl.Int32)


class ListReader:
    def __init__(self, synonyms: Synonyms, rules: Classifier) -> None:
        self._vocabularies = {MINERAL: Vocabulary(MINERAL, synonyms.minerals), ROCK: Vocabulary(ROCK, synonyms.rocks)}
        self._as_in_paper = {MINERAL: rules.minerals == "paper", ROCK: rules.rocks == "paper"}
        self._numbers: dict[Term, int] = {}
        self._puzzles: Counter[tuple[str, str, str]] = Counter()  # rows, by field, word and what it was read as

    def read(self, batch: pl.DataFrame, minerals: list[str], rocks: list[str]) -> pl.Series:
        """Each row's terms, as indexes into `terms()`."""
        parts = [self._field(batch, field, keys) for field, keys in ((MINERAL, minerals), (ROCK, rocks)) if keys]
        return pl.select(pl.concat_list(parts).alias("terms")).to_series()

    def terms(self) -> list[dict[str, Any]]:
        return [self._described(term) for term in self._numbers]

    def puzzles(self) -> pl.DataFrame:
        """The words that no table holds, commonest first. `read_as` is empty where none was near."""
        rows = sorted(((*key, count) for key, count in self._puzzles.items()), key=lambda row: (-row[3], row))
        schema = {"field": pl.String, "word": pl.String, "read_as": pl.String, "records": pl.Int64}
        return pl.DataFrame(rows, schema, orient="row")

    def _field(self, batch: pl.DataFrame, field: str, keys: list[str]) -> pl.Series:
        text = batch.select(pl.concat_str(keys, separator=";", ignore_nulls=True).alias("text"))
        cells = text.group_by("text", maintain_order=True).len()
        terms = pl.Series(field, [self._cell(field, cell, rows) for cell, rows in cells.rows()], TERMS)
        return text.join(cells.with_columns(terms), "text", "left", maintain_order="left")[field]

    def _cell(self, field: str, cell: str, rows: int) -> list[int]:
        phrases = list(self._vocabularies[field].phrases(cell))
        for word, read_as in {puzzle for phrase in phrases for puzzle in phrase.puzzles}:
            self._puzzles[field, word, read_as] += rows
        terms = {term for phrase in phrases for term in phrase.terms}
        if self._as_in_paper[field]:
            terms = paper_rocks(terms) if field == ROCK else set(filter(None, map(paper_mineral, terms)))
        return [self._numbers.setdefault(term, len(self._numbers)) for term in sorted(terms)]

    def _described(self, term: Term) -> dict[str, Any]:
        """In the words of `models.deposits.records.Term`."""
        if self._as_in_paper.get(term.field) and term.field == ROCK:
            return term._asdict()
        relatives = table("mineral_names")["relatives"] if term.field == MINERAL else {}
        if not (known := meaning(Term(term.field, relatives.get(term.name, [term.name])[0]))):
            return term._asdict() | {"recognised": False}
        return term._asdict() | {
            "traits": () if self._as_in_paper.get(term.field) else known.traits,
            "stem": "" if is_vague(term) else plain(term).name,
            "ubiquitous": term.field == MINERAL and term.name in table("mineral_names")["ubiquitous"],
            "common": known.role not in ("ore", "rock"),
        }
