"""Everything that is written in torch. Import it only where a network is trained or run."""
