"""Keep an ensemble in one .npz file: plain arrays, no pickle, and the same bytes for the same trees."""

import zipfile
from pathlib import Path

import numpy as np

from gossan.models.trees.ensemble import DTYPES, LEAF, Ensemble, Rule

FORMAT_VERSION = 1


def write_ensemble(ensemble: Ensemble, path: Path) -> None:
    arrays = {
        "format_version": np.array(FORMAT_VERSION, "<i4"),
        "n_features": np.array(ensemble.n_features, "<i4"),
        **{name: getattr(ensemble, name) for name in DTYPES},
    }
    # Uncompressed and undated, since compressed bytes vary with the build of zlib.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.create_system = 3  # Unix, on every platform.
            with archive.open(entry, "w") as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def read_ensemble(path: Path) -> Ensemble:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            if (version := int(arrays["format_version"])) != FORMAT_VERSION:
                raise ValueError(f"its format is version {version}, and this Gossan reads {FORMAT_VERSION}")
            ensemble = Ensemble(int(arrays["n_features"]), **{name: arrays[name] for name in DTYPES})
        # The kernels check no bounds, so a bad index must stop here.
        if not (_sizes_agree(ensemble) and _forms_trees(ensemble) and _splits_are_known(ensemble)):
            raise ValueError("its arrays do not describe trees")
    except (KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read a tree model from {path}: {error}") from error
    return ensemble


def _sizes_agree(ensemble: Ensemble) -> bool:
    sizes, counts = ensemble.tree_sizes, ensemble.category_counts
    shapes = dict.fromkeys(DTYPES, (sizes.sum(),)) | {
        "tree_sizes": (sizes.size,),
        "categories": (counts.sum(),),
    }
    return (
        all(getattr(ensemble, name).shape == shape for name, shape in shapes.items())
        and sizes.min() > 0
        and counts.min() >= 0
    )


def _forms_trees(ensemble: Ensemble) -> bool:
    """Whether every node but a root has just one parent, which comes earlier in the same tree."""
    parents = np.tile(ensemble.splits, 2)
    children = np.concatenate([ensemble.left[ensemble.splits], ensemble.right[ensemble.splits]])
    return (
        np.array_equal(np.sort(np.concatenate([ensemble.roots, children])), np.arange(len(ensemble.left)))
        and np.array_equal(ensemble.tree[children], ensemble.tree[parents])
        and bool((children > parents).all())
    )


def _splits_are_known(ensemble: Ensemble) -> bool:
    feature = ensemble.feature
    in_range = np.where(ensemble.left == LEAF, feature == LEAF, (feature >= 0) & (feature < ensemble.n_features))
    return bool(in_range.all() and np.isin(ensemble.rule, list(Rule)).all())
