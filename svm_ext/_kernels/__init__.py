"""The user's data and kernel, as the core wants them."""
