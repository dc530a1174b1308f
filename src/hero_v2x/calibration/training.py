"""Fitting a `Network`: L-BFGS on a penalised likelihood, from a fixed seed."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from hero_v2x.arrays import Floats
from hero_v2x.messages.network import Network, sigmoid

Loss: TypeAlias = Callable[[NDArray[Any], NDArray[Any]], tuple[NDArray[Any], NDArray[Any]]]
"""From outputs and targets, each (n, outputs), to the loss of each and its derivative."""

# A network is never asked to extrapolate: inputs are held within these quantiles of what it was fitted on.
_TAILS = (0.001, 0.999)


def bernoulli(logits: Floats, outcomes: Floats) -> tuple[Floats, Floats]:
    """Negative log-likelihood of yes-or-no outcomes."""
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return softplus - outcomes * logits, sigmoid(logits) - outcomes


def pseudo_huber(predicted: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Squared error within about 1 and absolute error beyond, so that wrong matches pull little."""
    root = np.sqrt(1 + (predicted - targets) ** 2)
    return root - 1, (predicted - targets) / root


def gaussian_spread(log_variances: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Negative log-likelihood of zero-mean errors."""
    ratio = errors**2 * np.exp(-np.maximum(log_variances, -12))
    return (log_variances + ratio) / 2, (1 - ratio) / 2


def fit_network(
    inputs: tuple[str, ...],
    x: Floats,
    targets: Floats,
    loss: Loss,
    *,
    units: int,
    penalty: float,
    scale: Floats | float = 1.0,
    iterations: int = 150,
) -> Network:
    """Minimise the summed `loss` plus `penalty` / 2 times the squared weights of the standardised inputs.

    Targets and outputs are divided by `scale` inside the loss. The penalty does not grow with the data, so
    a short recording gets a nearly linear model and a long one may bend.
    """
    low, high = np.quantile(x, _TAILS, axis=0)
    x = x.clip(low, high)
    # An input that hardly varies is ignored. Scaled up, its rounding errors would get enormous weights.
    mean = x.mean(axis=0)
    spread = np.where(high - low > 1e-3 * np.maximum(np.abs(mean), 1), x.std(axis=0), np.inf)
    design = np.column_stack((np.ones(len(x)), (x - mean) / spread)).astype(np.float32)
    goal = (targets / scale).astype(np.float32)
    width, outputs = design.shape[1], goal.shape[1]
    split = width * (units + outputs)
    # Direct weights are held more loosely than hidden ones, and biases hardly at all.
    stiffness = np.full((width, units + outputs), penalty, float)
    stiffness[:, units:] /= 10
    stiffness[0] = 0.1
    stiffness = np.append(stiffness, np.full(units * outputs, penalty))

    def unpack(weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return weights[:split].reshape(width, units + outputs), weights[split:].reshape(units, outputs)

    def objective(weights: Floats) -> tuple[float, Floats]:
        first, second = unpack(weights.astype(np.float32))
        hidden = np.tanh(design @ first[:, :units])
        losses, slope = loss(design @ first[:, units:] + hidden @ second, goal)
        back = np.dot(slope, second.T)
        back *= 1 - hidden * hidden
        gradient = np.append(np.hstack((design.T @ back, design.T @ slope)), hidden.T @ slope)
        total = losses.sum(dtype=np.float64) + stiffness @ weights**2 / 2
        return total / len(x), (gradient + stiffness * weights) / len(x)

    start = np.random.default_rng(0).normal(0, width**-0.5, len(stiffness))
    unpack(start)[0][:, units:] = 0
    with threadpool_limits(1):
        result = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": iterations})
    first, second = unpack(result.x)
    slopes = first[1:] / spread[:, None]
    first = np.vstack((first[0] - mean @ slopes, slopes)).T
    output = np.hstack((first[units:], second.T)) * np.reshape(scale, (-1, 1))
    return Network(
        inputs=inputs, low=_short(low), high=_short(high), hidden=_short(first[:units]), output=_short(output)
    )


def _short(values: Floats) -> Any:
    """Six significant digits are all that a float32 fit has."""
    return [_short(value) for value in values] if np.ndim(values) else float(f"{values:.6g}")
