"""Threads, memory and the cost model."""
