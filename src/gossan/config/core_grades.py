"""Settings of a `core_grades` job."""

from collections.abc import Iterator

from gossan.config.files import Name, Reference, Settings


class CoreGrades(Settings):
    drillholes: Name
    core_scans: Name

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")
        yield Reference("sources", self.core_scans, "core_scans")
