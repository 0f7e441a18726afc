"""Kernel values and their cache."""
