"""The vector loops, for each instruction set and precision."""
