"""The compiled core. Its source is in src/."""
