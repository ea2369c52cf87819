"""Grade classes along drill core, from mineral abundances.

X is float32 (metres, 5, minerals): each metre's fractions in the middle of the means of two zones above it and
two below, with NaN where a sensor has no reading. Grades are (metres, elements), with NaN where there is no assay.
"""
