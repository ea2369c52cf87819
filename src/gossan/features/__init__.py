"""Gridding, filters and distances: arrays in, arrays out.

Every function gives a cell the same bits whichever window it is computed in.
"""
