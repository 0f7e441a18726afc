"""Decision functions and what is read from them."""
