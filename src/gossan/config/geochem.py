"""Settings of a geochemistry source. A known archive is a set of defaults for the same keys."""

from typing import Literal

from gossan.config.files import Metres, Names, Rows, Settings, Text


class Columns(Settings):
    """Which column plays which part. A long table has `analyte` and `value`."""

    analyte: Text | None = None
    value: Text | None = None
    unit: Text | None = None
    method: Text | None = None
    limit: Text | None = None
    flag: Text | None = None
    medium: Names | None = None
    campaign: Names | None = None
    hole: Text | None = None


class Geochem(Rows):
    kind: Literal["geochem"]
    archive: str | None = None
    columns: Columns = Columns()
    prefix: Names = []
    rename: dict[Text, Text] = {}
    elements: Names | None = None
    unit: Text | None = None
    units: dict[Text, Text] = {}
    zeros: Literal["below", "missing"] | None = None
    medium: Text | None = None
    media: dict[Text, Text] = {}
    methods: Names = []
    holes: Literal["mean", "max"] = "mean"
    targeted: bool | None = None
    exclusion: Metres = 2000
    level: bool = True
    geology: str | None = None
    radius: Metres | None = None
    gridding: Literal["idw", "kriging"] = "idw"
    derive: Names | None = None
