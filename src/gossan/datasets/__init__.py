"""Readers for the formats that surveys publish, and the synthetic demo survey."""
