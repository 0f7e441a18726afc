"""Print the comparison in an asv results file as the Markdown tables of docs/performance.md."""

import json
import sys
from ast import literal_eval
from itertools import product
from pathlib import Path

LEADS = {"svm_ext-avx2": "Lead on AVX2", "svm_ext": "Lead"}
PEERS = ["sklearn", "oneDAL", "oneDAL-f32"]
CHECKS = {
    "comparison.Fit.time_fit": [("KKT gap", "comparison.Fit.track_kkt_gap", "svm_ext")],
    "linear.Fit.time_fit": [
        ("Our excess", "linear.Fit.track_excess", "svm_ext"),
        ("Theirs", "linear.Fit.track_excess", "sklearn"),
    ],
}


def read(path: str) -> dict[str, dict[tuple, float]]:
    """Each benchmark's results by its parameters, without those that were skipped."""
    tables = {}
    for name, (values, parameters, *_) in json.loads(Path(path).read_text())["results"].items():
        keys = product(*([literal_eval(value) for value in axis] for axis in parameters))
        cells = zip(keys, values or [], strict=False)
        tables[name] = {key: value for key, value in cells if value is not None and value == value}
    return tables


def seconds(value: float | None) -> str:
    return "" if value is None else f"{value:.3g} s" if value >= 0.9995 else f"{1000 * value:.3g} ms"


def show(times: dict[tuple, float], checks: dict[str, dict[str, float]]) -> None:
    """`checks` are further columns, by heading and case."""
    timed = {library for _, library in times}
    ours, peers = ([library for library in side if library in timed] for side in (LEADS, PEERS))
    header = ["Case", *(LEADS[own] for own in ours), *ours, *peers, *checks]
    print("|", " | ".join(header), "|\n|---|" + "--:|" * (len(header) - 1))
    for case in dict.fromkeys(case for case, _ in times):
        best = min(times[case, peer] for peer in peers if (case, peer) in times)
        cells = [f"{best / times[case, own]:.1f}x" if (case, own) in times else "" for own in ours]
        cells += [seconds(times.get((case, library))) for library in ours + peers]
        print("|", " | ".join([case, *cells, *(f"{column[case]:.1e}" for column in checks.values())]), "|")


if __name__ == "__main__":
    results = read(sys.argv[1])
    for name, times in results.items():
        if name.startswith(("comparison.", "kernels.", "linear.")) and ".time_" in name:
            checks = {
                heading: {case: value for (case, library), value in results[source].items() if library == owner}
                for heading, source, owner in CHECKS.get(name, [])
                if source in results
            }
            print(f"\n{name}\n")
            show(times, checks)
