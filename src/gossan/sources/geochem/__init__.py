"""Geochemistry. `tables` reads it through `quality` control, `reduction` levels it, and `gridding` makes its layers.

`products` writes what a release holds of it beside those. Nothing that makes a layer imports the `report`.
"""
