"""From a geological survey's archives to validated Zarr cubes and prospectivity maps."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gossan.store.releases import Release

__version__ = "0.1.0"

# Prefect and Great Expectations read these as they are imported, so they are set before either is.
os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false", GX_ANALYTICS_ENABLED="false")


def open_release(output: str | os.PathLike[str], release: str | None = None) -> Release:
    """Open a project's latest release, or the one with the given id."""
    from gossan.store.releases import Releases

    return Releases(output).open(release)
