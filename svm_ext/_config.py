"""show_config."""

import platform
from importlib.metadata import version

from ._core.simd import loops
from ._utils.threads import count_threads


def show_config() -> None:
    """Print the instruction set, the number of threads and the versions that are in use."""
    facts = {
        "svm_ext": version("svm_ext"),
        "instruction set": f"{loops.current()} (available: {', '.join(loops.available())})",
        "threads": count_threads(None),
        "platform": platform.platform(),
        "python": platform.python_version(),
    } | {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "joblib")}
    for name, value in facts.items():
        print(f"{name:>15}: {value}")
