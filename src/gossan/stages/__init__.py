"""The pipeline's stages, as plain functions. `pipeline` puts them in order."""
