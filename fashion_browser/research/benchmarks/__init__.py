"""Measures speed, memory and disk, behind `fashion-browser benchmark`."""
