"""A `core_grades` job: learn grade classes from the scanned metres that have assays, and predict every metre."""
