"""The immutable fitted model, and its predictions."""
