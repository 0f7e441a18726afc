"""The loops of training that are not the solver's."""
