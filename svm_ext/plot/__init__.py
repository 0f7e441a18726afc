"""Pictures of margins, tubes and searches. They need matplotlib, which the extra ``plot`` installs."""

try:
    import matplotlib.pyplot  # noqa: F401
except ImportError as error:
    raise ImportError("svm_ext.plot needs matplotlib: pip install matplotlib") from error

from ._models import margin, tube
from ._searches import search

__all__ = ["margin", "search", "tube"]
