"""A `block_models` job: rock types and grades between drillholes, and their tonnage."""
