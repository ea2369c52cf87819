"""Gridding, filters and distances.

`filters` and `gridding` take and give labelled grids. The other modules hold the array kernels beneath them, which give
a cell the same bits whichever window it is computed in.
"""
