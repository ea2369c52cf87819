"""Records as other compilers might have written them, so that no habit of one compilation tells a type."""

import numba
import numpy as np
from scipy import sparse

from gossan.models.deposits.records import FIELDS, Records

WHOLE = 10_000
# The most terms that a copy keeps of each field, drawn alike for every type.
MINERAL_CAPS = (1, 2, 3, 3, 4, 6, 9, 14, WHOLE, WHOLE)
ROCK_CAPS = (0, 0, 0, 1, 3, WHOLE, WHOLE, WHOLE, WHOLE, WHOLE)
LENGTHS = ((2, 3, 4, 6, 9, 14, 22), (1, 3, 6), (1,))  # that part the lists of each field into like sorts
BLUR = 20  # records of every type, added to each sort
DONORS = 8
DOUBT = 3  # a type with this few lists to lend borrows half of its terms from other types


def thinned(records: Records, minerals: np.ndarray | int, rocks: np.ndarray | int, rng: np.random.Generator) -> Records:
    """Each record cut at random to at most so many minerals, and so many rocks and ages."""
    rows = np.arange(len(records))
    parts = [
        _drawn(part, rows[:, None], np.broadcast_to(most, len(rows)), rng)
        for part, most in zip(_by_field(records), (minerals, rocks, rocks), strict=True)
    ]
    return Records(sum(parts[1:], parts[0]), records.terms)


def thinned_variously(records: Records, rng: np.random.Generator) -> Records:
    return thinned(records, *_caps(len(records), rng), rng)


def rewritten(
    records: Records, labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator, evened: bool
) -> Records:
    """A thinned copy of each of `rows`. Lists are first brought to lengths that do not depend on the type, or,
    unless `evened`, only the empty ones are.

    A list is lengthened from other deposits of its type, or from any deposit where the type has no such lists.
    """
    minerals, rocks = _caps(len(rows), rng)
    parts = []
    for part, most in zip(_by_field(records), (minerals, rocks, rocks), strict=True):
        if (lengths := np.diff(part.indptr)).any():
            wanted = _pooled(lengths, labels, rows, rng)
            wanted = wanted if evened else np.where(lengths[rows] > 0, lengths[rows], wanted)
            sources = np.column_stack([rows, _donors(lengths > 0, labels, rows, rng)])
            parts.append(_drawn(part, sources, np.minimum(most, wanted), rng))
    return Records(sum(parts[1:], parts[0]), records.terms)


def told_by_length(records: Records, labels: np.ndarray) -> np.ndarray:
    """(record, type): the log-probabilities that the lengths of its lists would give, whatever is in them."""
    lengths = (records.listed @ np.eye(len(FIELDS), dtype=np.float32)[records.fields]).T
    steps = [np.digitize(each, edges) for each, edges in zip(lengths, LENGTHS, strict=True)]
    sorts = np.ravel_multi_index(steps, [len(edges) + 1 for edges in LENGTHS])
    counts = np.tile(BLUR * np.bincount(labels) / len(labels), (sorts.max() + 1, 1))
    np.add.at(counts, (sorts, labels), 1)
    return np.log(counts / counts.sum(axis=1, keepdims=True), dtype=np.float32)[sorts]


def _caps(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return rng.choice(MINERAL_CAPS, count), rng.choice(ROCK_CAPS, count)


def _by_field(records: Records) -> list[sparse.csr_array]:
    return [records.only(records.fields == field).listed for field in range(len(FIELDS))]


def _pooled(lengths: np.ndarray, labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The length that ranks among all deposits as each row's does within its type. This alters lists least."""
    keys = labels * (lengths.max() + 1) + lengths
    below, through = (np.searchsorted(np.sort(keys), keys, side)[rows] for side in ("left", "right"))
    sizes = np.bincount(labels)
    ranks = (rng.uniform(below, through) - (np.cumsum(sizes) - sizes)[labels[rows]]) / sizes[labels[rows]]
    return np.sort(lengths)[(ranks * len(lengths)).astype(int)]


def _donors(filled: np.ndarray, labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    lenders = np.flatnonzero(filled)[np.argsort(labels[filled], kind="stable")]
    sizes = np.bincount(labels[filled], minlength=labels.max() + 1)
    first, size = (np.cumsum(sizes) - sizes)[labels[rows], None], sizes[labels[rows], None]
    draws = rng.random((len(rows), DONORS)) * (size + DOUBT)
    return lenders[np.where(draws < size, first + draws, (draws - size) / DOUBT * len(lenders)).astype(int)]


def _drawn(
    listed: sparse.csr_array, sources: np.ndarray, wanted: np.ndarray, rng: np.random.Generator
) -> sparse.csr_array:
    room = np.minimum(wanted, np.diff(listed.indptr)[sources].sum(axis=1))
    starts, columns = listed.indptr.astype(np.int64), listed.indices.astype(np.int32)
    starts, columns = _draw(starts, columns, listed.shape[1], sources, room.astype(np.int64), rng)
    drawn = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(sources), listed.shape[1]))
    return drawn.sorted_indices()


@numba.njit(cache=True, nogil=True)
def _draw(
    starts: np.ndarray,
    columns: np.ndarray,
    width: int,
    sources: np.ndarray,
    wanted: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `wanted` different terms for each row, in random order from its first source, then its second..."""
    ends, drawn = np.zeros(len(sources) + 1, np.int32), np.empty(wanted.sum(), np.int32)
    holder, end = np.full(width, -1), 0
    for row in range(len(sources)):
        full = end + wanted[row]
        for source in sources[row]:
            for at in range(starts[source], starts[source + 1]):
                if end == full:
                    break
                other = at + int(rng.random() * (starts[source + 1] - at))
                columns[at], columns[other] = columns[other], columns[at]
                if holder[columns[at]] != row:
                    holder[columns[at]], drawn[end] = row, columns[at]
                    end += 1
        ends[row + 1] = end
    return ends, drawn[:end]
