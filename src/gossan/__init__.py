"""From a geological survey's archives to validated Zarr cubes and prospectivity maps."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from pathlib import Path

    from gossan.store.release import Release

__version__ = "0.1.0"

# Prefect and Great Expectations read these as they are imported, so they are set before either is.
os.environ.update(
    DO_NOT_TRACK="1",
    GX_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
)


def open_release(output: str | os.PathLike[str], release: str | None = None) -> Release:
    """Open a project's latest release, or the one with the given id. `output` is a folder or an s3:// URL."""
    if str(output).startswith("s3://"):
        from gossan.store.release import MANIFEST, Release
        from gossan.store.s3 import published_folder

        folder = published_folder(str(output), release)
        (folder / MANIFEST).read_bytes()  # uploaded last, so a release that has one is whole
        return Release(cast("Path", folder))
    from gossan.store.releases import Releases

    return Releases(output).open(release)
