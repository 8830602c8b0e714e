"""Calls outside `jit` on small patterns, which go to programs that padding lets them share."""

import dataclasses
import math
from collections.abc import Callable
from typing import TypeVar

import jax

from jaxalg._backend import eager
from jaxalg.sparse._solver.data import FactorData
from jaxalg.sparse._solver.panels import Entries, Pivoting
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.padding import padded, room_of

T = TypeVar("T")
F = TypeVar("F", bound=FactorData)

MOST_ROOM = 2**19  # for 32 MB of storage, which travels through the host at each call


def padded_matrix(analysis: Analysis, entries: Entries) -> tuple[Analysis, Entries]:
    """Or the two as they are, if they are to have a program of their own."""
    if not (_fits(analysis, entries) and eager.is_rare(padded_matrix, analysis._summary)):
        return analysis, entries
    larger = padded(analysis)
    return larger, _resized_entries(entries, larger, analysis.perm, *entries)


def number(f: Callable[[F], jax.Array], factor: F) -> jax.Array:
    """`f(factor)`. It never moves to a program of its own, which could add up in another order."""
    fits = _fits(factor.analysis, factor)
    return f(resized(factor, padded(factor.analysis)) if fits else factor)


def solution(f: Callable[..., jax.Array], factor: F, b: jax.Array, *options: bool) -> jax.Array:
    """`f(factor, b, *options)`, which has the shape of b."""
    analysis, sides = factor.analysis, math.prod(b.shape[1:])
    fits = _fits(analysis, factor, b) and sides * room_of(analysis) <= 8 * MOST_ROOM
    if not (fits and eager.is_rare(f, analysis._summary)):
        return f(factor, b, *options)
    larger = padded(analysis)
    x = f(resized(factor, larger), eager.resized(b, larger.n, *b.shape[1:]), *options)
    return eager.resized(x, *b.shape)


def resized(factor: F, analysis: Analysis) -> F:
    """For its analysis once that is padded, or no longer is."""
    if analysis is factor.analysis:
        return factor
    pivoting, n = factor.pivoting, analysis.n
    if pivoting is not None:
        scales = _resized(pivoting[:2], n, factor.ok, fill=1)
        pivoting = Pivoting(*scales, *_resized(pivoting[2:], n, factor.ok))
    return dataclasses.replace(
        factor,
        analysis=analysis,
        entries=_resized_entries(factor.entries, analysis, factor.ok),
        panels=_resized(factor.panels, analysis._schedule.storage, factor.ok),
        pivoting=pivoting,
    )


def _fits(analysis: Analysis, *trees: object) -> bool:
    return eager.is_plain(*jax.tree.leaves((analysis, trees))) and room_of(analysis) <= MOST_ROOM


def _resized_entries(entries: Entries, analysis: Analysis, *sources: object) -> Entries:
    values = _resized(entries.values, len(analysis._stored.rows), *sources)
    return Entries(values, _resized(entries.shift, analysis.n, *sources))


def _resized(tree: T, size: int, *sources: object, fill: int = 0) -> T:
    def one_array(x: jax.Array) -> jax.Array:
        own = eager.resized_on_host(x, size)
        own[len(x) :] = fill
        return eager.placed(own, *sources)

    return jax.tree.map(lambda x: one_array(x) if x.ndim else x, tree)
