"""Which columns of a table hold what."""

from typing import NamedTuple

from gossan.config.deposit_types import Lists
from gossan.datasets.occurrences.vocabulary import table as data
from gossan.datasets.tables import Table
from gossan.errors import InputError, listing


class Layout(NamedTuple):
    title: str
    crs: str | None  # that the archive documents
    minerals: list[str]  # column keys
    rocks: list[str]
    single: dict[str, str]  # by role, such as id or type


def layout_of(table: Table, settings: Lists, roles: tuple[str, ...]) -> Layout:
    archive = next(each for each in data("layouts") if all(table.find(name) for name in each["signature"]))

    def keys(role: str) -> list[str]:
        if (named := getattr(settings, role)) is None:
            return [key for name in archive["columns"].get(role, []) if (key := table.find(name))]
        return [table.column(name) for name in ([named] if isinstance(named, str) else named)]

    if not (minerals := keys("minerals")):
        columns = listing(table.headers.values())
        raise InputError(table.file, "has no obvious list of minerals", f"Name 'minerals' from its columns: {columns}.")
    single = {role: found[0] for role in roles if (found := keys(role))}
    return Layout(archive["title"], archive.get("crs"), minerals, keys("rocks"), single)
