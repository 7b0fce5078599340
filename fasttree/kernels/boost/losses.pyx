"""The losses that boosting minimises. To add one, write its class here and list it in `LOSSES`.

They are scikit-learn's: halved deviances, without the terms in y alone. A *raw score* is a prediction before the link.
A *target* is a summary of y, as in learn/boosting/target.py.
"""

from libc.string cimport memcpy

import math

import numpy as np

from fasttree.kernels.base.exponential cimport exp, exponentials
from fasttree.kernels.base.memory cimport address

from fasttree.kernels.base.logarithm import logarithms

cdef double LARGEST = 1e300  # of a term that could overflow
LEAST_SHARE = 1e-15  # of a class that has no training rows


def weighted_quantile(values, weights, double quantile):
    """The value at which the weight reaches this share, or midway between two on a tie: as if rows were repeated."""
    around = quantile * np.array([1 - 1e-12, 1 + 1e-12])
    if weights is None:
        places = (np.ceil(around * len(values)).astype(np.intp) - 1).clip(0, len(values) - 1)
        return float((np.partition(values, places)[places] / 2).sum())
    order = np.argsort(values, kind="stable")
    running = np.cumsum(weights[order])
    places = np.searchsorted(running, around * running[len(values) - 1]).clip(0, len(values) - 1)
    return float((values[order[places]] / 2).sum())


def _log_ratios(y, predicted):
    """Return log(y / predicted); 0 where y is 0, and NaN where it is negative."""
    logs = logarithms(np.where(y > 0, y, 1.0)) - logarithms(np.maximum(predicted, 1 / LARGEST))
    return np.where(y > 0, logs, np.where(y == 0, 0.0, np.nan))


def _powers(values, double power):
    """Return values that are not negative to a power, the same on every CPU."""
    result = power * logarithms(np.maximum(values, 1 / LARGEST))
    exponentials(<double*>address(result, "float64", 0), len(result))
    return np.where(values > 0, result, np.where(values == 0, 0.0, np.nan))


cdef class Loss:
    """What boosting must know of a loss. The defaults are those of a loss for the mean of a quantity."""

    link = "identity"
    parameters = ()           # the arguments of its constructor, which are also those of the estimator
    degrees = (0, 0)          # multiplying y by c multiplies the gradient and the hessian by c to these powers
    squares_errors = False    # whether `evaluate` uses `per_unit`
    floor_in_rows = 0.0       # a leaf's hessian counts as at least that of so many average rows
    reads_residuals = False   # whether leaves take `leaf_value`, and each stage the loss that `for_residuals` gives

    def __reduce__(self):
        return type(self), ()

    cdef void derive(self, const Block* block) noexcept nogil:
        """Write each row's negative gradient and hessian."""

    cdef void evaluate(self, const Block* block) noexcept nogil:
        """Write each row's loss, for each raw score if y has a column for each."""

    def unmet_need(self, target):
        """What the loss needs of y and this target lacks, in words that go before "y"; or None."""
        return None

    def start(self, target):
        """The raw scores of the best constant."""
        if self.link == "exp":
            return logarithms(np.maximum(target.mean(), 1e-300))
        return target.mean()

    def hessian_unit(self, target):
        """The hessian of one telling row of weight 1: one of the rare class, or with a count above 0."""
        return 1.0

    def size(self, target):
        """What a change in the mean loss is slight beside, or None if that is the mean loss itself."""
        return None

    def for_residuals(self, residuals, weights):
        """The loss to use while the rows have these residuals."""
        return self

    def leaf_value(self, residuals, weights):
        """The constant that suits these residuals best."""
        raise NotImplementedError

    def figures(self, y, predicted):
        """Return by name the figures that judge predictions under this loss, each as the values that it is the mean of.

        A value is NaN where the figure is not defined. Every quantity gets the squared error, so none need give it.
        """
        return {}


cdef class ClassLoss(Loss):
    def size(self, target):
        return 1.0

    def log_shares(self, target):
        totals = target.class_totals()
        return logarithms(np.maximum(totals / math.fsum(totals), LEAST_SHARE))

    def figures(self, y, predicted):
        """Here y holds each row's class by position, and `predicted` the (classes, rows) probabilities."""
        own = predicted[y, np.arange(len(y))]
        squared_errors = np.square(predicted).sum(axis=0) - 2 * own + 1
        if len(predicted) == 2:  # by custom, only one of two classes counts
            squared_errors = np.square(1 - own)
        return {"log_loss": 0 - logarithms(np.maximum(own, LEAST_SHARE)), "brier_score": squared_errors}


cdef class Logistic(ClassLoss):
    """The log loss of two classes. The one raw score is the log odds of the second."""

    link = "logistic"

    cdef void derive(self, const Block* block) noexcept nogil:
        cdef double share
        cdef Py_ssize_t i
        for i in range(block.n):
            block.hessian[i] = -block.raw[i]
        exponentials(block.hessian, block.n)
        for i in range(block.n):
            share = 1 / (1 + block.hessian[i])
            block.neg_gradient[i] = block.y[i] - share
            block.hessian[i] = share * (1 - share)

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n):
            block.factor[i] = -abs(block.raw[i])
        exponentials(block.factor, block.n)
        for i in range(block.n):
            block.factor[i] += 1
            block.loss[i] = max(block.raw[i], 0.0) - block.y[i] * block.raw[i]

    def start(self, target):
        logs = self.log_shares(target)
        return logs[1:] - logs[0]


cdef void softmax_terms(const Block* block, double* highest, double* total) noexcept nogil:
    """Put exp(raw - the row's `highest` raw score) in `block.hessian`, and each row's sum of those in `total`."""
    cdef Py_ssize_t i, k, n = block.n
    memcpy(highest, block.raw, 8 * n)
    for k in range(1, block.n_scores):
        for i in range(n):
            highest[i] = max(highest[i], block.raw[k * n + i])
    for k in range(block.n_scores):
        for i in range(n):
            block.hessian[k * n + i] = block.raw[k * n + i] - highest[i]
    exponentials(block.hessian, block.n_scores * n)
    for i in range(n):
        total[i] = 0
    for k in range(block.n_scores):
        for i in range(n):
            total[i] += block.hessian[k * n + i]


cdef class Softmax(ClassLoss):
    """The log loss of any number of classes, with a raw score for each."""

    link = "softmax"

    cdef void derive(self, const Block* block) noexcept nogil:
        cdef double highest[MOST_BLOCK_ROWS]
        cdef double per_total[MOST_BLOCK_ROWS]
        cdef double share
        cdef Py_ssize_t i, k, n = block.n
        softmax_terms(block, highest, per_total)
        for i in range(n):
            per_total[i] = 1 / per_total[i]
        for k in range(block.n_scores):
            for i in range(n):
                share = block.hessian[k * n + i] * per_total[i]
                block.neg_gradient[k * n + i] = -share
                block.hessian[k * n + i] = share * (1 - share)
        for i in range(n):
            block.neg_gradient[<Py_ssize_t>block.y[i] * n + i] += 1

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i
        softmax_terms(block, block.loss, block.factor)
        for i in range(block.n):
            block.loss[i] -= block.raw[<Py_ssize_t>block.y[i] * block.n + i]

    def start(self, target):
        logs = self.log_shares(target)
        return logs - math.fsum(logs) / len(logs)


cdef class SquaredError(Loss):
    degrees = (1, 0)
    squares_errors = True

    cdef void derive(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n_scores * block.n):
            block.neg_gradient[i] = block.y[i] - block.raw[i]
            block.hessian[i] = 1

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n_scores * block.n):
            block.loss[i] = ((block.y[i] - block.raw[i]) * block.per_unit) ** 2 / 2


cdef class Poisson(Loss):
    link = "exp"
    degrees = (1, 1)

    cdef void derive(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, size = block.n_scores * block.n
        memcpy(block.hessian, block.raw, 8 * size)
        exponentials(block.hessian, size)
        for i in range(size):
            block.neg_gradient[i] = block.y[i] - block.hessian[i]

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n_scores * block.n):
            block.loss[i] = exp(block.raw[i]) - block.y[i] * block.raw[i]

    def unmet_need(self, target):
        return "non-negative" if target.least < 0 else None

    def hessian_unit(self, target):
        return target.usual_positive()

    def size(self, target):
        return float(target.mean().mean())  # without its term in y, the loss can be anywhere, even at 0

    def figures(self, y, predicted):
        return {"poisson_deviance": 2 * (y * _log_ratios(y, predicted) - y + predicted)}


cdef class Gamma(Loss):
    link = "exp"

    cdef void derive(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n_scores * block.n):
            block.hessian[i] = min(block.y[i] * exp(-block.raw[i]), LARGEST)
            block.neg_gradient[i] = block.hessian[i] - 1

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n_scores * block.n):
            block.loss[i] = block.raw[i] + block.y[i] * exp(-block.raw[i])

    def unmet_need(self, target):
        return "strictly positive" if target.least <= 0 else None

    def figures(self, y, predicted):
        return {"gamma_deviance": np.where(y > 0, 2 * (y / predicted - 1 - _log_ratios(y, predicted)), np.nan)}

    def size(self, target):
        return 1.0


cdef class Tweedie(Loss):
    """Between Poisson and gamma, for amounts that are often 0, such as claims. The variance is the mean to a power."""

    cdef double power
    link = "exp"
    parameters = ("power",)

    def __init__(self, power):
        self.power = power

    def __reduce__(self):
        return Tweedie, (self.power,)

    @property
    def degrees(self):
        return 2 - self.power, 2 - self.power

    cdef void derive(self, const Block* block) noexcept nogil:
        cdef double observed, expected, power = self.power
        cdef Py_ssize_t i
        for i in range(block.n_scores * block.n):
            observed = min(block.y[i] * exp((1 - power) * block.raw[i]), LARGEST)
            expected = exp((2 - power) * block.raw[i])
            block.neg_gradient[i] = observed - expected
            block.hessian[i] = (power - 1) * observed + (2 - power) * expected

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef double power = self.power
        cdef Py_ssize_t i
        for i in range(block.n_scores * block.n):
            block.loss[i] = (
                exp((2 - power) * block.raw[i]) / (2 - power)
                + block.y[i] * exp((1 - power) * block.raw[i]) / (power - 1)
            )

    def unmet_need(self, target):
        return "non-negative" if target.least < 0 else None

    def hessian_unit(self, target):
        return exp((2 - self.power) * logarithms([target.usual_positive()])[0])

    def figures(self, y, predicted):
        lower, upper = 1 - self.power, 2 - self.power
        own = _powers(y, upper) / (lower * upper)
        return {"tweedie_deviance": 2 * (own + _powers(predicted, lower) * (predicted / upper - y / lower))}


cdef class Huber(Loss):
    """Squared error up to `delta`, and absolute error beyond. Without `delta`, it follows the residuals."""

    cdef double delta  # 0 until it is known
    cdef bint is_given
    parameters = ("delta",)
    degrees = (1, 0)
    squares_errors = True
    reads_residuals = True

    def __init__(self, delta):
        self.is_given, self.delta = delta is not None, delta or 0

    def __reduce__(self):
        return Huber, (self.delta or None,)

    cdef void derive(self, const Block* block) noexcept nogil:
        cdef double delta = self.delta
        cdef Py_ssize_t i
        for i in range(block.n):
            block.neg_gradient[i] = min(max(block.y[i] - block.raw[i], -delta), delta)
            block.hessian[i] = 1

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef double error, squared_part, delta = self.delta * block.per_unit
        cdef Py_ssize_t i
        for i in range(block.n):
            error = abs(block.y[i] - block.raw[i]) * block.per_unit
            squared_part = min(error, delta)
            block.loss[i] = squared_part * (error - squared_part / 2)

    def for_residuals(self, residuals, weights):
        """Twice the median size is 1.35 standard deviations of normal errors: Huber's own choice, for which the loss
        is 95% as efficient as squared error. Residuals of 0 do not count, or a target that ties would give 0."""
        if self.is_given:
            return self
        missed = residuals != 0
        if not missed.any():
            return Huber(1.0)
        sizes = np.abs(residuals[missed])
        return Huber(2 * weighted_quantile(sizes, None if weights is None else weights[missed], 0.5))

    def start(self, target):
        y, weights = target.values()
        return np.array([self.for_residuals(y - weighted_quantile(y, weights, 0.5), weights).leaf_value(y, weights)])

    def leaf_value(self, residuals, weights):
        """One step from the median, as in Friedman's M_TreeBoost (2001)."""
        median = weighted_quantile(residuals, weights, 0.5)
        shares = 1.0 / len(residuals) if weights is None else weights / weights.sum()
        return median + float(((residuals - median).clip(-self.delta, self.delta) * shares).sum())

    def figures(self, y, predicted):
        errors = np.abs(y - predicted)
        squared_part = np.minimum(errors, self.delta)
        return {"huber_loss": squared_part * (errors - squared_part / 2)}


cdef class Quantile(Loss):
    """The pinball loss. It has no curvature, so a leaf takes the quantile of its residuals."""

    cdef double quantile
    parameters = ("quantile",)
    reads_residuals = True

    def __init__(self, quantile):
        self.quantile = quantile

    def __reduce__(self):
        return Quantile, (self.quantile,)

    cdef void derive(self, const Block* block) noexcept nogil:
        cdef double above = self.quantile, below = self.quantile - 1
        cdef Py_ssize_t i
        for i in range(block.n):
            # A row that is met exactly pulls neither way, or it could not be told from those on one side.
            block.neg_gradient[i] = above * (block.y[i] > block.raw[i]) + below * (block.y[i] < block.raw[i])
            block.hessian[i] = 1

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef double residual
        cdef Py_ssize_t i
        for i in range(block.n):
            residual = block.y[i] - block.raw[i]
            block.loss[i] = max(residual * self.quantile, residual * (self.quantile - 1))

    def start(self, target):
        return np.array([self.leaf_value(*target.values())])

    def leaf_value(self, residuals, weights):
        return weighted_quantile(residuals, weights, self.quantile)

    def figures(self, y, predicted):
        residuals = y - predicted
        pinball = np.maximum(residuals * self.quantile, residuals * (self.quantile - 1))
        return {"pinball_loss": pinball, "quantile_coverage": residuals <= 0}


cdef class AbsoluteError(Quantile):
    """Twice the loss of the median."""

    parameters = ()

    def __init__(self):
        self.quantile = 0.5

    def __reduce__(self):
        return AbsoluteError, ()

    cdef void evaluate(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n):
            block.loss[i] = abs(block.y[i] - block.raw[i])

    def figures(self, y, predicted):
        return {"mae": np.abs(y - predicted)}


LOSSES = {  # of quantities, by the name that the parameter `loss` takes
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "poisson": Poisson,
    "gamma": Gamma,
    "quantile": Quantile,
    "tweedie": Tweedie,
    "huber": Huber,
}


def log_loss(Py_ssize_t n_classes):
    """The loss for so many classes."""
    return Logistic() if n_classes == 2 else Softmax()
