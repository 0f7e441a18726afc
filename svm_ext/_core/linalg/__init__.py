"""Dense linear algebra on the vector loops."""
