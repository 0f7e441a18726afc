"""Platt's sigmoid, P(positive) = 1 / (1 + exp(A f + B)), by Newton's method as in Lin, Lin and Weng (2007)."""

from libc.math cimport exp, fabs, log, log1p
from libc.stdint cimport int64_t, uint8_t

from ..runtime.costs cimport scalar_cost
from ..runtime.thread_pool cimport ThreadPool, Worker, parallel_for

import numpy as np

cdef double NEWTON_TOL = 1e-13  # The method stops when a step promises to lower the mean loss by less.
cdef double RIDGE = 1e-12  # It keeps the Hessian definite if all values are equal.


cdef struct Sample:
    Py_ssize_t count
    const double* value
    const uint8_t* positive
    const double* weight
    double scale  # The values are divided by this, so that the ridge and the tolerance have no unit.
    double total_weight
    double target[2]


cdef struct Loss:  # This has the loss, and its derivatives in the slope a and the offset b.
    double value, a, b, aa, ab, bb


cdef Loss loss_at(const Sample* sample, double a, double b) noexcept nogil:
    """Return the mean cross-entropy, in a form that cannot overflow."""
    cdef Loss loss = Loss(0, 0, 0, RIDGE, 0, RIDGE)
    cdef double f, z, w, t, small, p, curvature
    for i in range(sample.count):
        f = sample.value[i] / sample.scale
        w = sample.weight[i] / sample.total_weight
        t = sample.target[sample.positive[i]]
        z = a * f + b
        small = exp(-fabs(z))
        p = (small if z >= 0 else 1) / (1 + small)
        curvature = w * small / (1 + small) ** 2
        loss.value += w * ((t if z >= 0 else t - 1) * z + log1p(small))
        loss.a += w * (t - p) * f
        loss.b += w * (t - p)
        loss.aa += curvature * f * f
        loss.ab += curvature * f
        loss.bb += curvature
    return loss


cdef double set_targets(Sample* sample) noexcept nogil:
    """Set the scale and Platt's targets, and return the mean target.

    A class of n rows has a target 1 / (n + 2) away from certainty. For weighted rows n is Kish's effective
    sample size, (sum of w)^2 / (sum of w^2), which does not depend on the unit of the weights.
    """
    cdef double weight[2]
    cdef double squared_shares[2]
    cdef double largest = 0
    weight[0] = weight[1] = squared_shares[0] = squared_shares[1] = 0
    for i in range(sample.count):
        weight[sample.positive[i]] += sample.weight[i]
        largest = max(largest, fabs(sample.value[i]))
    for i in range(sample.count):
        squared_shares[sample.positive[i]] += (sample.weight[i] / weight[sample.positive[i]]) ** 2
    sample.scale = largest if largest > 0 else 1
    sample.total_weight = weight[0] + weight[1]
    sample.target[0] = 1 / (1 / squared_shares[0] + 2)
    sample.target[1] = 1 - 1 / (1 / squared_shares[1] + 2)
    return (weight[0] * sample.target[0] + weight[1] * sample.target[1]) / sample.total_weight


cdef (double, double) fit_sigmoid(Sample sample) noexcept nogil:
    """Return A and B. A is never positive, so that the sigmoid never reverses the ranking."""
    cdef double prior = set_targets(&sample)
    cdef double a = 0, b = log((1 - prior) / prior)
    cdef double da, db, determinant, slope, step
    cdef Loss loss = loss_at(&sample, a, b), trial
    if loss.a <= 0:  # The loss is convex, so the flat sigmoid is then the best that is allowed.
        return 0, b
    while True:
        determinant = loss.aa * loss.bb - loss.ab * loss.ab
        da = (loss.ab * loss.b - loss.bb * loss.a) / determinant
        db = (loss.ab * loss.a - loss.aa * loss.b) / determinant
        slope = loss.a * da + loss.b * db
        step = 1
        while step and -slope * step > NEWTON_TOL:
            trial = loss_at(&sample, a + step * da, b + step * db)
            if trial.value <= loss.value + step * slope / 10:  # This is Armijo's condition.
                break
            step /= 2
        else:
            return min(a, 0) / sample.scale, b
        a += step * da
        b += step * db
        loss = trial


cdef struct Samples:
    const int64_t* offsets
    const double* value
    const uint8_t* positive
    const double* weight
    double* sigmoids


def fit_sigmoids(
    const int64_t[::1] offsets, const double[::1] value, const uint8_t[::1] positive, const double[::1] weight,
    ThreadPool pool,
):
    """Return a row (A, B) for each slice of the samples. Each slice must have both classes."""
    cdef double[:, ::1] out = np.empty((len(offsets) - 1, 2))
    cdef Samples samples = Samples(&offsets[0], &value[0], &positive[0], &weight[0], &out[0, 0])
    cdef double cost = scalar_cost(8 * 60 * value.shape[0])  # Eight steps take an exp and a log for each value.
    with nogil:
        parallel_for(&pool.caller, fit_slices, &samples, out.shape[0], cost / out.shape[0])
    return out.base


cdef int fit_slices(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Samples* samples = <Samples*>context
    cdef Sample sample
    for p in range(first, stop):
        at = samples.offsets[p]
        sample.count = samples.offsets[p + 1] - at
        sample.value = samples.value + at
        sample.positive = samples.positive + at
        sample.weight = samples.weight + at
        samples.sigmoids[2 * p], samples.sigmoids[2 * p + 1] = fit_sigmoid(sample)
    return 0
