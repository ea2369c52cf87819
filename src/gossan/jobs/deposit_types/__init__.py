"""A `deposit_types` job: learn types from described deposits, and name those of mineral occurrences."""
