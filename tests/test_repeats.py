"""Kernels whose threads work together give the same bits each time. A race would not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp

from jaxalg import codes, combinatorics, ext, gf2, lattice, sparse, stark, steenrod
from tests.lattice.checks import reduced_basis
from tests.samples import base, element, matrix
from tests.sparse.matrices import grid, unsymmetric, values_for

pytestmark = pytest.mark.gpu
REPEATS = 300


def solver(rng):
    def f(analysis, values):
        derivatives = jax.grad(lambda x: sparse.cholesky(analysis, x).logdet())(values)
        return derivatives, sparse.cholesky(analysis, values).solve(jnp.ones(analysis.n))

    a = sp.coo_array(np.tril(grid(70)))
    return f, sparse.analyze(a), values_for(rng, a, float)


def pivoting_solver(rng):
    a, analysis = unsymmetric()
    return lambda *args: sparse.lu(*args).solve(jnp.ones(178)), analysis, rng.normal(size=a.nnz)


def decoding(rng):
    h = gf2.random(jax.random.key(0), (300, 2000), density=0.006)
    syndromes = gf2.matvec(h, rng.random((500, 2000)) < 0.01)
    return lambda *args: codes.decode(*args, sweep=4), codes.decoder(h, 0.01), syndromes


JOBS = {
    "decode": decoding,
    "distance": lambda rng: (
        lambda h: codes.distance_bound(h, None, jax.random.key(0), 2000),
        matrix(rng, 300, 700),
    ),
    "product": lambda rng: (gf2.matmul, matrix(rng, 4100, 3000), matrix(rng, 3000, 5000)),
    "small_reductions": lambda rng: (gf2.rref, matrix(rng, 300, 250, 500)),
    "large_reduction": lambda rng: (gf2.rref, matrix(rng, 8300, 8250)),
    "milnor": lambda rng: (steenrod.multiply, element(rng, 60, 9), element(rng, 41, 9)),
    "commit": lambda rng: (lambda x: stark.commit(stark.lde(x, 2)), base(rng, 11, 2**15)),
    "barycentric": lambda rng: (stark.barycentric, base(rng, 11, 2**15), base(rng)),
    "unrank": lambda rng: (
        combinatorics.Space.unrank,
        combinatorics.Combinations(60, 5),
        rng.integers(0, 10**6, 10**5 + 1),
    ),
    "babai": lambda rng: (
        lattice.babai,
        lattice.prepare(reduced_basis(rng, 70, 70)),
        rng.normal(size=(10**4 + 1, 70)) * 1e4,
    ),
    "closest": lambda rng: (
        jax.vmap(lambda b, t: lattice.closest(lattice.prepare(lattice.lll(b).basis), t, 3)),
        rng.normal(size=(3001, 12, 13)),
        rng.normal(size=(3001, 13)),
    ),
    "beam": lambda rng: (
        lambda p, t: lattice.beam(p, t, 40),
        lattice.prepare(reduced_basis(rng, 35, 35)),
        rng.normal(size=(1001, 35)) * 1e4,
    ),
    "sparse": solver,
    "sparse_lu": pivoting_solver,
}


@jax.jit
def equal(a, b):
    return jnp.stack(jax.tree.leaves(jax.tree.map(jnp.array_equal, a, b))).all()


@pytest.mark.parametrize("name", JOBS)
def test_a_job_repeats(name, rng):
    f, *args = JOBS[name](rng)
    f, args = jax.jit(f), jax.device_put(args)
    first = f(*args)
    assert all(equal(f(*args), first) for _ in range(REPEATS))


def test_a_resolution_repeats():
    def vectors():
        differentials = ext.resolve(ext.sphere(), 26, 6, progress=False)._state.d
        return b"".join(x.tobytes() for d in differentials for x in d.values)

    # Each run has hundreds of launches, and waits for the card between them.
    assert len({vectors() for _ in range(REPEATS // 30)}) == 1
