"""The text of model files."""
