"""The text of a LIBSVM model file: read strictly, and written whole or not at all."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import scipy.sparse as sp

from .._core.io.model_text import join_vectors, parse_vectors
from .._utils.arrays import BATCH_CELLS, dense
from .._utils.types import Data, Floats

SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
CLASSIFIERS = SVM_TYPES[:2]
KERNEL_PARAMETERS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
LARGEST_INT = 2**31 - 1


@dataclass
class ModelFile:
    header: dict[str, list]  # It has the file's order and spelling.
    coefficients: Floats  # There is a row for each vector.
    vectors: Data  # In this CSR matrix, column i is the file's index i.

    def write(self, path: str | os.PathLike) -> None:
        if Path(path).exists() and not Path(path).is_file():  # A pipe or a device is written to, and not replaced.
            with open(path, "wb") as stream:
                stream.writelines(self._lines())
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{uuid4().hex}.part")
        try:
            with draft.open("xb") as file:
                file.writelines(self._lines())
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    def _lines(self) -> Iterator[bytes | memoryview]:
        for name, words in self.header.items():
            yield " ".join(map(str, [name, *words])).encode() + b"\n"
        yield b"SV\n"
        count, width = self.coefficients.shape
        height = 1 + BATCH_CELLS // 16 * count // (1 + width * count + self.vectors.nnz)
        for top in range(0, count, height):
            vectors = self.vectors[top : top + height]
            coefficients = _decimals(self.coefficients[top : top + height].ravel())
            if self.header["kernel_type"] == ["precomputed"]:
                values = b"".join(b"%d\n" % serial for serial in vectors.data)
            else:
                values = _decimals(vectors.data)
            indices, bounds = dense(vectors.indices, np.int32), dense(vectors.indptr, np.int32)
            yield join_vectors(coefficients, width, values, indices, bounds)

    @classmethod
    def read(cls, path: str | os.PathLike) -> ModelFile:
        """Nothing is allocated on the header's word, so absurd sizes cost nothing."""
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            lines = _Lines(file)
            try:
                header = _read_header(lines)
                return cls(header, *_read_vectors(lines, header))
            except ValueError as error:
                raise ValueError(f"{os.fspath(path)}, line {max(lines.number, 1)}: {error!s:.200}") from None


def _decimals(values: Floats) -> bytes:
    """Return each value's shortest exact text, on a line. SciPy's writer is several times quicker than `repr`."""
    from scipy.io import mmwrite  # Few programs need this import.

    if len(values) == 0:
        return b""
    buffer = BytesIO()
    mmwrite(buffer, values[:, None], symmetry="general")
    return buffer.getvalue().partition(b"\n%d 1\n" % len(values))[2]  # The header ends with the shape.


class _Lines:
    """The lines that are not blank, and the number of the last one read."""

    def __init__(self, file: Iterator[str]) -> None:
        self.file, self.number = file, 0

    def __iter__(self) -> Iterator[str]:
        for line in self.file:
            self.number += 1
            if not line.isspace():
                yield line if line.endswith("\n") else line + "\n"


def _integer(least: int) -> Callable[[str], int]:
    def parse(word: str) -> int:
        if not (word.lstrip("+-").isdecimal() and len(word) < 20 and least <= int(word) <= LARGEST_INT):
            raise ValueError(f"expected an integer from {least} to {LARGEST_INT}, got {word[:40]!r}.")
        return int(word)

    return parse


def _real(word: str) -> float:
    if "_" in word or not isfinite(value := float(word)):  # Python would read 1_0 as ten.
        raise ValueError(f"expected a finite number, got {word[:40]!r}.")
    return value


def _one_of(*names: str) -> Callable[[str], str]:
    def parse(word: str) -> str:
        if word.lower() not in names:
            raise ValueError(f"expected one of {', '.join(names)}, got {word[:40]!r}.")
        return word.lower()

    return parse


# This says how to read each line's values, and what it has one value for.
HEADER: dict[str, tuple[Callable[[str], Any], str | None]] = {
    "svm_type": (_one_of(*SVM_TYPES), "model"),
    "kernel_type": (_one_of(*KERNEL_PARAMETERS), "model"),
    "degree": (_integer(0), "model"),
    "gamma": (_real, "model"),
    "coef0": (_real, "model"),
    "nr_class": (_integer(1), "model"),
    "total_sv": (_integer(0), "model"),
    "rho": (_real, "pair"),
    "label": (_integer(-LARGEST_INT - 1), "class"),
    "probA": (_real, "pair"),
    "probB": (_real, "pair"),
    "prob_density_marks": (_real, None),
    "nr_sv": (_integer(0), "class"),
}


def _read_header(lines: _Lines) -> dict[str, list]:
    header: dict[str, list] = {}
    spelling = {name.lower(): name for name in HEADER}
    for first, *words in map(str.split, lines):
        if first.lower() == "sv" and not words:
            _check_header(header)
            return header
        name = spelling.get(first.lower())
        if name is None or name in header:
            raise ValueError(f"{first[:40]!r} is {'repeated' if name else 'not a header line of a LIBSVM model'}.")
        parse, unit = HEADER[name]
        if unit in ("class", "pair") and "nr_class" not in header:
            raise ValueError(f"{name} must come after nr_class.")
        (k,) = header.get("nr_class", [2])
        expected = {"model": 1, "class": k, "pair": k * (k - 1) // 2, None: len(words)}[unit]
        if len(words) != expected:
            raise ValueError(f"{name} needs one value for each {unit}, which makes {expected}, but has {len(words)}.")
        header[name] = list(map(parse, words))
    raise ValueError("the file ends before the line SV.")


def _check_header(header: dict[str, list]) -> None:
    classifies = header.get("svm_type", [""])[0] in CLASSIFIERS
    needed = ["svm_type", "kernel_type", "nr_class", "total_sv", "rho", *["label", "nr_sv"] * classifies]
    needed += KERNEL_PARAMETERS[header.get("kernel_type", ["linear"])[0]]
    needed += ["probA", "probB"] * (classifies and ("probA" in header or "probB" in header))
    if missing := [name for name in needed if name not in header]:
        raise ValueError(f"the header lacks {', '.join(missing)}.")
    if header.get("gamma", [0])[0] < 0:
        raise ValueError("the header's gamma is negative.")
    if not classifies and header["nr_class"] != [2]:
        raise ValueError(f"nr_class must be 2 for {header['svm_type'][0]}.")
    if classifies and len(set(header["label"])) < len(header["label"]):
        raise ValueError("the header repeats a label.")
    if classifies and sum(header["nr_sv"]) != header["total_sv"][0]:
        raise ValueError("the header's nr_sv does not add up to total_sv.")


def _read_vectors(lines: _Lines, header: dict[str, list]) -> tuple[Floats, Data]:
    (total,), width = header["total_sv"], header["nr_class"][0] - 1
    parsed = parse_vectors(islice(lines, total), width, header["kernel_type"] == ["precomputed"])
    coefficients, values, indices, bounds = map(np.asarray, parsed)
    if len(bounds) <= total:
        raise ValueError(f"the file ends after {len(bounds) - 1} of {total} support vectors.")
    if any(lines):
        raise ValueError(f"there are more support vectors than total_sv, {total}.")
    shape = total, int(indices.max(initial=0)) + 1
    return coefficients.reshape(total, width), sp.csr_array((values, indices.astype(np.int32), bounds), shape=shape)
