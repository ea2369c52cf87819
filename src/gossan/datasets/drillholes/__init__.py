"""Drillholes: which column of a table is which, how tables name a hole, and what jobs are given."""

from gossan.datasets.drillholes.holes import Drillholes

__all__ = ["Drillholes"]
