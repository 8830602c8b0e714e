"""Calls outside `jit` on small patterns, which go to programs that padding lets them share."""

import math
from collections.abc import Callable
from typing import Any

import jax

from jaxalg._backend import eager
from jaxalg.sparse._numeric.factorize import factorize
from jaxalg.sparse._numeric.panels import Entries, Factored, Pivoting
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.padding import padded, room_of

MOST_ROOM = 2**19  # for 32 MB of storage, which travels through the host at each call


def _fits(analysis: Analysis, *arrays: Any) -> bool:
    return eager.is_plain(*jax.tree.leaves((analysis, arrays))) and room_of(analysis) <= MOST_ROOM


def _is_rare(job: Any, analysis: Analysis) -> bool:
    return eager.is_rare(job, analysis._summary)


def shared_factorize(analysis: Analysis, values: Any, shift: Any, **options: bool) -> Any:
    if not (_fits(analysis, values, shift) and _is_rare(factorize, analysis)):
        return factorize(analysis, values, shift, **options)
    larger, sources = padded(analysis), [analysis.perm, values, shift]
    (values, shift), *_ = _resized(larger, Entries(values, shift), None, None, sources)
    outcome, (entries, panels, pivoting) = factorize(larger, values, shift, **options)
    return outcome, _resized(analysis, entries, panels, pivoting, [outcome[0]])


def shared_number(f: Callable[[Factored], jax.Array], factor: Factored) -> jax.Array:
    """It never moves to a program of its own, which could add up in another order."""
    return f(_padded_factor(factor) if _fits(factor.analysis, factor[1:]) else factor)


def shared_solution(
    f: Callable[..., jax.Array], factor: Factored, b: Any, *options: Any
) -> jax.Array:
    sides = math.prod(b.shape[1:])
    fits = (
        _fits(factor.analysis, factor[1:], b) and sides * room_of(factor.analysis) <= 8 * MOST_ROOM
    )
    if not (fits and _is_rare(f, factor.analysis)):
        return f(factor, b, *options)
    larger = _padded_factor(factor)
    x = f(larger, eager.resized(b, larger.analysis.n, *b.shape[1:]), *options)
    return eager.resized(x, *b.shape)


def _padded_factor(factor: Factored) -> Factored:
    larger = padded(factor.analysis)
    return Factored(larger, *_resized(larger, *factor[1:-1], [factor.ok]), factor.ok)


def _resized(
    analysis: Analysis, entries: Entries, panels: Any, pivoting: Any, sources: Any
) -> tuple[Entries, Any, Any]:
    def resized(tree: Any, size: int, fill: int = 0) -> Any:
        def one_array(x: Any) -> Any:
            own = eager.resized_on_host(x, size)
            own[len(x) :] = fill
            return eager.placed(own, *sources)

        return jax.tree.map(lambda x: one_array(x) if x.ndim else x, tree)

    n, (values, shift) = analysis.n, entries
    entries = Entries(resized(values, len(analysis._stored.rows)), resized(shift, n))
    if pivoting is not None:
        rows, columns = resized(pivoting[:2], n, 1)
        pivoting = Pivoting(rows, columns, resized(pivoting.rotations, n))
    return entries, resized(panels, analysis._schedule.storage), pivoting
