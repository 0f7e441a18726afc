"""The grid search."""
