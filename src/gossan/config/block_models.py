"""Settings of a `block_models` job."""

from collections.abc import Iterator

from gossan.config.files import Name, Reference, Settings


class BlockModel(Settings):
    drillholes: Name

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")
