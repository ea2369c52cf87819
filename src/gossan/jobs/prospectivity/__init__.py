"""Prospectivity jobs: from the cube and known deposits to maps, ranked targets and a report."""
