"""The paper's evidential quantities. Plain arithmetic, so floats, arrays and tensors all work,
in Python and inside kernels.

Existence is Beta(alpha+, alpha-), both at least 1. Each box value is Normal-Inverse-Gamma
(gamma, nu, alpha, beta), where gamma is the value itself and nu counts the observations behind it.
"""

from typing import Any, TypeVar

from hero_v2x.compiled import callable_from_kernels

Value = TypeVar("Value", bound=Any)


@callable_from_kernels
def strength(alpha_pos: Value, alpha_neg: Value) -> Value:
    """S = alpha+ + alpha-."""
    total: Value = alpha_pos + alpha_neg
    return total


@callable_from_kernels
def probability(alpha_pos: Value, alpha_neg: Value) -> Value:
    """p = alpha+ / S, the probability that the object exists."""
    p: Value = alpha_pos / (alpha_pos + alpha_neg)
    return p


@callable_from_kernels
def uncertainty(alpha_pos: Value, alpha_neg: Value) -> Value:
    """u = 2 / S: 1 with no evidence either way."""
    u: Value = 2 / (alpha_pos + alpha_neg)
    return u


@callable_from_kernels
def joint_score(alpha_pos: Value, alpha_neg: Value) -> Value:
    """s = (1 - u) p = (S - 2) alpha+ / S^2. It ranks proposals, and is a fused object's confidence c*."""
    s: Value = (alpha_pos + alpha_neg - 2) * alpha_pos / (alpha_pos + alpha_neg) ** 2
    return s


@callable_from_kernels
def epistemic_uncertainty(mean_nu: Value) -> Value:
    """u_epi = 1 / (nu + 1), for nu averaged over the seven box values."""
    u: Value = 1 / (mean_nu + 1)
    return u


def aleatoric_variance(alpha: Value, beta: Value) -> Value:
    """E[sigma^2] = beta / (alpha - 1): the noise that more evidence would not remove."""
    variance: Value = beta / (alpha - 1)
    return variance


def epistemic_variance(nu: Value, alpha: Value, beta: Value) -> Value:
    """Var[mu] = beta / (nu (alpha - 1))."""
    variance: Value = beta / (nu * (alpha - 1))
    return variance


def predictive_variance(nu: Value, alpha: Value, beta: Value) -> Value:
    """The sum of both, beta (1 + nu) / (nu (alpha - 1)): what a proposal carries as `var_x` and `var_y`."""
    variance: Value = aleatoric_variance(alpha, beta) + epistemic_variance(nu, alpha, beta)
    return variance


def predictive_scale(nu: Value, alpha: Value, beta: Value) -> Value:
    """Scale of the predictive Student-t, which has 2 alpha degrees of freedom."""
    scale: Value = (beta * (1 + nu) / (nu * alpha)) ** 0.5
    return scale
