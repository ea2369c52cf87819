"""Rock types and grades between drillholes: arrays in, arrays out."""
