"""From decision values to probabilities."""

from libc.float cimport DBL_EPSILON
from libc.math cimport exp, fabs, log, log1p
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free, malloc

from .expansion cimport Readout, pair_number
from .team cimport Member, Team, parallel

import numpy as np

cdef int NEWTON_STEPS = 100
cdef double NEWTON_TOL = 1e-13  # on the fall in the mean loss that a step promises
cdef double SUFFICIENT_FALL = 1e-4  # of that promise: Armijo's condition
cdef double RIDGE = 1e-12
cdef double SIGMOID_COST = 150  # per value, over all steps

cdef double PAIR_COST = 10
cdef double LEAST_PAIRWISE = 1e-7  # keeps the coupling's matrix definite


cdef struct Sample:
    Py_ssize_t count
    const double* value
    const uint8_t* positive
    const double* weight
    double scale  # of the values, so that the ridge and the tolerance have no unit
    double total
    double target[2]


cdef struct Loss:  # with its derivatives in the slope a and the offset b
    double value, a, b, aa, ab, bb


cdef inline double sigmoid(double z) noexcept nogil:
    return 1 / (1 + exp(z))


cdef Loss loss_at(const Sample* sample, double a, double b) noexcept nogil:
    """The mean cross-entropy, in the form of Lin, Lin and Weng (2007), which cannot overflow."""
    cdef Loss loss = Loss(0, 0, 0, RIDGE, 0, RIDGE)
    cdef double f, z, w, t, small, p, curvature
    for i in range(sample.count):
        f, w, t = sample.value[i] / sample.scale, sample.weight[i] / sample.total, sample.target[sample.positive[i]]
        z = a * f + b
        small = exp(-fabs(z))
        p, curvature = (small if z >= 0 else 1) / (1 + small), w * small / (1 + small) ** 2
        loss.value += w * ((t if z >= 0 else t - 1) * z + log1p(small))
        loss.a += w * (t - p) * f
        loss.b += w * (t - p)
        loss.aa += curvature * f * f
        loss.ab += curvature * f
        loss.bb += curvature
    return loss


cdef (double, double) fit_sigmoid(Sample sample) noexcept nogil:
    """Platt's A and B for P(positive) = 1 / (1 + exp(A f + B)), with A <= 0."""
    cdef double mass[2]
    cdef double largest = 0, a = 0, b, da, db, determinant, slope, step
    cdef Loss loss, trial
    mass[0] = mass[1] = 0
    for i in range(sample.count):
        mass[sample.positive[i]] += sample.weight[i]
        largest = max(largest, fabs(sample.value[i]))
    sample.scale, sample.total = largest if largest > 0 else 1, mass[0] + mass[1]
    sample.target[0], sample.target[1] = 1 / (mass[0] + 2), (mass[1] + 1) / (mass[1] + 2)
    cdef double prior = (mass[0] * sample.target[0] + mass[1] * sample.target[1]) / sample.total
    b = log((1 - prior) / prior)
    loss = loss_at(&sample, a, b)
    if loss.a <= 0:  # the loss is convex, so under A <= 0 the flat sigmoid is the best
        return 0, b
    for _ in range(NEWTON_STEPS):
        determinant = loss.aa * loss.bb - loss.ab * loss.ab
        da = (loss.ab * loss.b - loss.bb * loss.a) / determinant
        db = (loss.ab * loss.a - loss.aa * loss.b) / determinant
        slope, step = loss.a * da + loss.b * db, 1
        while -slope * step > NEWTON_TOL:
            trial = loss_at(&sample, a + step * da, b + step * db)
            if trial.value <= loss.value + SUFFICIENT_FALL * step * slope:
                break
            step /= 2
        else:
            break
        a, b, loss = a + step * da, b + step * db, trial
    return min(a, 0) / sample.scale, b


cdef struct Samples:
    const int64_t* offsets
    const double* value
    const uint8_t* positive
    const double* weight
    double* sigmoids


def fit_sigmoids(
    const int64_t[::1] offsets, const double[::1] value, const uint8_t[::1] positive, const double[::1] weight,
    Team team,
):
    """A row (A, B) for each slice of the samples."""
    out = np.empty((len(offsets) - 1, 2))
    cdef double[:, ::1] view = out
    cdef Samples samples = Samples(&offsets[0], &value[0], &positive[0], &weight[0], &view[0, 0])
    with nogil:
        parallel(&team.leader, fit_slices, &samples, view.shape[0], SIGMOID_COST * value.shape[0] / view.shape[0])
    return out


cdef int fit_slices(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Samples* samples = <Samples*>context
    cdef Sample sample
    for p in range(first, stop):
        at = samples.offsets[p]
        sample.count, sample.value = samples.offsets[p + 1] - at, samples.value + at
        sample.positive, sample.weight = samples.positive + at, samples.weight + at
        samples.sigmoids[2 * p], samples.sigmoids[2 * p + 1] = fit_sigmoid(sample)
    return 0


cdef class Probabilities(Readout):
    """Couple the pairs' sigmoids, which favour their first class, among the classes that are `present`."""

    cdef double[:, ::1] out
    cdef const double[::1] slope, offset
    cdef const Py_ssize_t[::1] present

    def __init__(self, Py_ssize_t n_queries, slope, offset, present):
        self.n_queries, self.n_functions = n_queries, len(present) * (len(present) - 1) // 2
        if not len(slope) == len(offset) == self.n_functions:
            raise ValueError("The model's arrays do not fit together.")
        self.slope, self.offset, self.present = slope, offset, np.flatnonzero(present)
        self.cost = self.n_functions * (PAIR_COST + len(present) / 10.0)
        self.out = self.result = np.zeros((n_queries, len(present)))

    cdef int read(self, double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t c, i, j, pair, k = self.present.shape[0], n_classes = self.out.shape[1]
        cdef double* Q = <double*>malloc(k * (k + 1) * sizeof(double))
        if Q == NULL:
            raise MemoryError
        cdef double* p = Q + k * k
        cdef double z = 0, r
        for c in range(count):
            for i in range(k):
                Q[i * k + i] = 1
            for i in range(k):
                for j in range(i + 1, k):
                    pair = pair_number(self.present[i], self.present[j], n_classes)
                    z = self.slope[pair] * values[pair * stride + c] + self.offset[pair]
                    r = min(max(sigmoid(z), LEAST_PAIRWISE), 1 - LEAST_PAIRWISE)
                    Q[i * k + i] += (1 - r) * (1 - r)
                    Q[j * k + j] += r * r
                    Q[i * k + j] = 1 - r * (1 - r)
            if k == 2:
                p[0], p[1] = sigmoid(z), sigmoid(-z)
            else:
                couple(Q, p, k)
            for i in range(k):
                self.out[first + c, self.present[i]] = p[i]
        free(Q)
        return 0


cdef void couple(double* Q, double* p, Py_ssize_t k) noexcept nogil:
    """Minimise p'Qp subject to sum(p) = 1: the second method of Wu, Lin and Weng (2004).

    Q comes as its upper triangle, with 1 added throughout. That moves no minimum and makes it
    definite, so p is Q^-1 1, normalised. It is never negative, except by rounding.
    """
    cdef double factor, total = 0
    cdef Py_ssize_t i, j, m
    for i in range(k):
        p[i] = 1
    for i in range(k):
        for j in range(i + 1, k):
            factor = Q[i * k + j] / Q[i * k + i]
            p[j] -= factor * p[i]
            for m in range(j, k):
                Q[j * k + m] -= factor * Q[i * k + m]
    for i in range(k - 1, -1, -1):
        for j in range(i + 1, k):
            p[i] -= Q[i * k + j] * p[j]
        p[i] /= Q[i * k + i]
    for i in range(k):
        p[i] = max(p[i], DBL_EPSILON * DBL_EPSILON)
        total += p[i]
    for i in range(k):
        p[i] /= total
