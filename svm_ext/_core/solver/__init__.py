"""The solver of the quadratic programme."""
