"""The quality gates: a Great Expectations suite for each edge of the pipeline, and the quarantine."""
