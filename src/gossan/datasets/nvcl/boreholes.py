"""The scanned boreholes that a survey's Web Feature Service lists."""

import json
from collections import Counter
from typing import Any, NamedTuple

from gossan.config.drillholes import Nvcl
from gossan.datasets.notation import name_key
from gossan.datasets.nvcl.service import ReplyError, Service
from gossan.errors import InputError, TransientError, suggestion

PAGE = 10_000
MOST_FEATURES = 2_000_000
REQUEST = {
    "service": "WFS",
    "version": "1.1.0",
    "request": "GetFeature",
    "typename": "gsmlp:BoreholeView",
    "outputFormat": "json",
}


class Borehole(NamedTuple):
    id: str
    name: str
    place: tuple[float, ...] = ()  # longitude and latitude
    scanned: bool = True


def listed_boreholes(wfs: Service, cql: bool) -> list[Borehole]:
    """A server without CQL is asked for every borehole, by POST. Any server may stop short of the total."""
    found: dict[str, Borehole] = {}
    start = 0
    while start < MOST_FEATURES:
        question = REQUEST | ({"CQL_FILTER": "nvclCollection = 'true'"} if cql else {})
        paging = {"startIndex": start, "maxFeatures": PAGE} if start or not cql else {}
        page, total = wfs.ask("", question | paging, _features, post=not cql)
        start, before = start + len(page), len(found)
        found |= {hole.id: hole for hole in page}
        if len(found) == before and total and start < total:
            raise ReplyError(f"it lists only {len(found):,} of its {total:,} boreholes")
        if len(found) == before or (total and start >= total):
            return [hole for hole in found.values() if hole.scanned]
    raise ReplyError(f"it lists over {MOST_FEATURES:,} boreholes")


def chosen(source: str, holes: list[Borehole], settings: Nvcl) -> list[Borehole]:
    """The holes that are wanted, each under a name of its own."""
    if not holes:
        raise TransientError(source, "lists no scanned boreholes", "Check the address, or try later.")
    known = {name_key(label): label for hole in holes for label in (hole.id, hole.name)}
    if unknown := [label for label in settings.holes if name_key(label) not in known]:
        raise InputError(source, f"has no scanned hole '{unknown[0]}'", suggestion(unknown[0], known.values()))
    if wanted := {name_key(label) for label in settings.holes}:
        holes = [hole for hole in holes if wanted & {name_key(hole.id), name_key(hole.name)}]
    if settings.bounds and not (holes := [hole for hole in holes if _within(hole, *settings.bounds)]):
        raise InputError(source, "has no scanned hole within 'bounds'", "Give [west, south, east, north] in degrees.")
    holes = sorted(hole._replace(name=hole.id) if settings.names == "id" else hole for hole in holes)
    counts = Counter(name_key(hole.name) for hole in holes)
    return [
        hole._replace(name=f"{hole.name} ({hole.id})") if counts[name_key(hole.name)] > 1 else hole for hole in holes
    ]


def _within(hole: Borehole, west: float, south: float, east: float, north: float) -> bool:
    return len(hole.place) == 2 and west <= hole.place[0] <= east and south <= hole.place[1] <= north


def _features(reply: bytes) -> tuple[list[Borehole], int | None]:
    try:
        collection = json.loads(reply)
        total = collection.get("totalFeatures")
        return [_borehole(each) for each in collection["features"]], total if isinstance(total, int) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ReplyError("the server sent no list of boreholes") from None


def _borehole(feature: dict[str, Any]) -> Borehole:
    identifier, about = str(feature["id"]).removeprefix("gsml.borehole."), feature["properties"]
    place = tuple(map(float, (feature.get("geometry") or {}).get("coordinates", [])[:2]))
    scanned = str(about.get("nvclCollection", "true")).casefold() == "true"
    return Borehole(identifier, str(about.get("name") or "").strip() or identifier, place, scanned)
