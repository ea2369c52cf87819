"""A cube as its store describes it."""

from gossan.jobs.prospectivity.features import STATISTICS, Cube
from gossan.store.arrays import Arrays
from gossan.store.files import read_json
from gossan.store.layers import Layer
from gossan.store.release import CUBE


def stored_cube(arrays: Arrays) -> Cube:
    """The evidence of a staged or a published release, with any that was withheld from it."""
    stores = [root / CUBE for root in (arrays.root, arrays.annex) if root]
    stated = {file.parent.name: read_json(file) for store in stores for file in store.glob("*/.zattrs")}
    optional = ("units", "quantity", "classes", "derivation")
    layers = {
        name: Layer(name, own["source"], "", own["long_name"], own["role"], *map(own.get, optional))
        for name, own in sorted(stated.items())
        if own.get("role") in STATISTICS
    }
    return Cube(arrays, layers)
