"""From checked data and settings to fitted models. `train.py` is the way in."""
