"""Living beside scikit-learn: models converted in both directions, and our classes under its names."""
