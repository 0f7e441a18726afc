"""Diagnosis."""

from dataclasses import dataclass, field, fields
from textwrap import fill
from typing import Any

import numpy as np

from .._estimators.docstrings import public
from .._utils.types import Floats, Integers

PLACES = np.array(["outside", "on", "bound", "inside"])
MOST_LINES = 15  # More problems than this are printed as a summary.


@public
@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `diagnose` found. The fields that measure a problem have an entry for each binary one.

    Attributes
    ----------
    pairs : list of tuples, or None
        The two classes of each entry. With one-vs-rest the second is "rest".
    primal_objective, dual_objective : ndarray
        The optimum lies between them; with C=inf, to within tol. For NuSVC, those of the SVC with the same solution.
    kkt_gap : ndarray
        The largest violation of the optimality conditions.
    margin_width : ndarray
        2 / ||w||, in the kernel's feature space.
    rows : list of ndarrays
        The rows of X in each problem. `slack` and `place` follow them.
    slack : list of ndarrays
        Each row's loss: the hinge, or its distance outside the tube or the region.
    place : list of ndarrays of str
        "outside" the margin (no support vector), "on" it, or with its coefficient at its "bound".
        A squared loss has no bound, and all its support vectors are "inside".
    nu : float or None
        The model's nu, if it has one. It lies between the next two.
    margin_error_share, support_share : ndarray
        The share of the weight that lies at its bound or inside, and that is in support vectors.
    epsilon : float or None
        The half-width of a regression's tube, which NuSVR has fitted.
    flagged_share : float or None
        The share of new normal rows that a one-class model will flag, by a leave-one-out estimate, if there is one.
    advice : list of str
        What seems wrong, with the evidence and what to change. It is empty for a sound model.
    """

    pairs: list[tuple] | None
    primal_objective: Floats
    dual_objective: Floats
    kkt_gap: Floats
    margin_width: Floats
    rows: list[Integers]
    slack: list[Floats]
    place: list[np.ndarray]
    nu: float | None
    margin_error_share: Floats
    support_share: Floats
    epsilon: float | None
    flagged_share: float | None = None
    advice: list[str] = field(default_factory=list)

    @classmethod
    def _of(
        cls, found: list[dict[str, Any]], pairs: list[tuple] | None, nu: float | None, epsilon: float | None
    ) -> Diagnosis:
        """Gather the values that were found for each problem."""
        values: dict[str, Any] = {"pairs": pairs, "nu": nu, "epsilon": epsilon}
        for name in (one.name for one in fields(cls) if one.name in found[0] and one.name not in values):
            column = [entry[name] for entry in found]
            values[name] = column if name in ("rows", "slack", "place") else np.array(column)
        return cls(**values)

    def __repr__(self) -> str:
        columns = self._columns()
        if len(self.rows) > MOST_LINES:
            title, _ = f"{len(self.rows)} problems", columns.pop("classes")
            summary = {name: np.quantile(values, [0, 0.5, 1], method="lower") for name, values in columns.items()}
            columns = {title: ["least", "median", "most"]} | summary
        return "\n\n".join([_table(columns), *(fill(sentence, 100) for sentence in self.advice)])

    def _columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"classes": [f"{a} / {b}" for a, b in self.pairs]} if self.pairs else {}
        columns |= {"primal": self.primal_objective, "dual": self.dual_objective, "KKT gap": self.kkt_gap}
        columns |= {"margin width": self.margin_width}
        counts = {name: [np.count_nonzero(place == name) for place in self.place] for name in PLACES}
        columns |= {name: counts[name] for name in (("outside", "inside") if any(counts["inside"]) else PLACES[:3])}
        if self.nu is not None:
            columns |= {"error share": self.margin_error_share, "nu": [self.nu] * len(self.rows)}
            columns |= {"support share": self.support_share}
        if self.epsilon is not None:
            columns |= {"epsilon": [self.epsilon]}
        if self.flagged_share is not None:
            columns |= {"flagged share": [self.flagged_share]}
        return columns


def _table(columns: dict[str, Any]) -> str:
    cells = [
        [name, *(f"{v:.6g}" if isinstance(v, float) else str(v) for v in values)] for name, values in columns.items()
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    return "\n".join("  ".join(line) for line in zip(*padded, strict=True))
