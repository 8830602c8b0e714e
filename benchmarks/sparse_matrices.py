"""Matrices as users bring them. Each comes as its lower triangle, with its log determinant."""

import functools
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu


def _lower(a: Any) -> Any:
    return sp.tril(a, format="csr")


def _logdet(a: Any) -> float:
    return np.log(abs(splu(sp.csc_array(a), "MMD_AT_PLUS_A").U.diagonal())).sum()


def grid(side: int, axes: int) -> tuple[Any, np.ndarray]:
    """The whole of a Laplacian, and its eigenvalues."""
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    own = 2 - 2 * np.cos(np.pi * np.arange(1, side + 1) / (side + 1))
    a = functools.reduce(sp.kronsum, [line] * axes).tocsr()
    return a, functools.reduce(np.add.outer, [own] * axes).ravel()


def laplacian(side: int, axes: int, shift: float = 0) -> tuple[Any, float]:
    a, eigenvalues = grid(side, axes)
    return _lower(a + shift * sp.eye_array(side**axes)), np.log(eigenvalues + shift).sum()


def matern(side: int = 300) -> tuple[Any, float]:
    a, eigenvalues = grid(side, 2)
    root = a + 0.01 * sp.eye_array(side**2)
    return _lower(root @ root), 2 * np.log(eigenvalues + 0.01).sum()


def band(n: int = 200_000) -> tuple[Any, float]:
    a = sp.diags_array([-1.0, -1, -1, 7, -1, -1, -1], offsets=range(-3, 4), shape=(n, n))
    return _lower(a), _logdet(a)


def bordered(side: int = 200, dense: int = 10) -> tuple[Any, float]:
    """A field with fixed effects, each of which touches every point."""
    x = np.random.default_rng(0).normal(size=(side**2, dense))
    field, corner = grid(side, 2)[0] + sp.eye_array(side**2), x.T @ x + np.eye(dense)
    rest = corner - x.T @ splu(field.tocsc()).solve(x)
    a = sp.block_array([[field, None], [sp.csr_array(x.T), sp.csr_array(corner)]])
    return _lower(a), _logdet(field) + np.linalg.slogdet(rest)[1]


def star(n: int = 200_000) -> tuple[Any, float]:
    spokes, hub = sp.csr_array(np.ones((1, n - 1))), sp.csr_array([[float(n)]])
    return _lower(sp.block_array([[sp.eye_array(n - 1), None], [spokes, hub]])), 0.0


def convection(side: int, axes: int, wind: float = 10) -> tuple[Any, float]:
    """The whole of convection and diffusion, by upwind differences."""
    line = sp.diags_array([-1 - wind, 2 + wind, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    own = 2 + wind - 2 * np.sqrt(1 + wind) * np.cos(np.pi * np.arange(1, side + 1) / (side + 1))
    a = functools.reduce(sp.kronsum, [line] * axes).tocsr()
    return a, np.log(functools.reduce(np.add.outer, [own] * axes)).sum()
