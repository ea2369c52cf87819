"""Read each source through its gate, and put it on the grid.

A kind of source is a module that follows one of the protocols in `protocol`, and an entry in `KINDS`.
"""

KINDS = {
    "raster": "gossan.sources.rasters",
    "survey": "gossan.sources.surveys",
    "lines": "gossan.sources.shapes",
    "points": "gossan.sources.shapes",
    "polygons": "gossan.sources.shapes",
    "geochem": "gossan.sources.geochem.gridding",
    "hole_summaries": "gossan.sources.hole_summaries",
    "expression": "gossan.sources.formulas",
    "drillholes": "gossan.sources.drillholes",
    "core_scans": "gossan.sources.core_scans",
}
