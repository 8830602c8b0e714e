"""One value of each public kind. `python -m tests.stored FILE` pickles them, for a release."""

import pickle
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxalg import codes, combinatorics, ext, gf2, lattice, sparse, stark, steenrod


def gf2_values():
    a = gf2.pack([[1, 1], [1, 0]])
    return a, gf2.rref(a), gf2.inv(a), gf2.solve(a, [1, 1]), gf2.row_space(a)


def steenrod_values():
    algebra = steenrod.A(1)
    algebra.generators()  # what a value has cached is pickled with it
    return steenrod.Sq(3) + steenrod.Sq(0, 1), algebra


def ext_values():
    finite = (
        ext.cell_module({"x": 0, "y": 1}, "Sq1 x = y").dual().tensor(ext.projective_space(1, 2))
    )
    module = finite.shift(-1).tensor(ext.presented_module({"x": 0}, "Sq1 x")).over(steenrod.A(2))
    resolution = ext.resolve(module, 4, 2)
    return module, resolution, resolution.basis(-1, 0)[0]


def stark_values():
    table = stark.Goldilocks([[0, 1, 2, 3], [4, 5, 6, -1]])
    tree, weights = stark.commit(table), stark.barycentric_weights(2, 42)
    z = stark.Ext3([1, 2, 3], cubic=(1, 1))
    return table, z, tree, tree.open(table, 1), weights, stark.Transcript(b"abc")


def combinatorics_values():
    vectors = combinatorics.SparseVectors(5, 2, [-1, 1])
    selections = combinatorics.Combinations(5, 3), combinatorics.Multisets(3, 2)
    others = combinatorics.Permutations(3), combinatorics.Product([0.5, 2.0], 3)
    return vectors, vectors.batch(6, 1), *selections, *others


def lattice_values():
    prepared, row = lattice.prepare([[2, 0], [1, 4]]), np.arange(2)
    results = (
        lattice.Nearest(*[row] * 5),
        lattice.ProjectedNearest(*[row] * 4),
        lattice.Hits(*[row] * 4),
        lattice.Sweep(row, row, 2, True),
        lattice.Reduction(row, row),
    )
    return prepared, lattice.prepare(gram=[[2, 1], [1, 3]]), *results


def sparse_values():
    analysis, row = sparse.analyze(([0, 1, 3], [0, 0, 1]), perm=[0, 1]), np.arange(2)
    maps = sparse.Pattern(*[row] * 4), sparse.Assembly(*[row] * 3), sparse.Groups(row, row)
    return analysis, sparse.cholesky(analysis, [2.0, 1.0, 2.0]), analysis.layout, *maps


def cubes(row, next_row, public):
    return [row**3 - 1]


def proof_values(**options):
    protocol = stark.Plonky3(final_length=8, queries=4, query_bits=8, **options)
    proof = stark.prove(cubes, stark.Goldilocks(np.ones((3, 32), int)), [], protocol)
    challenger = stark.Challenger(protocol).observe(bytes(8))
    return proof, challenger, stark.LambdaVM(arity=(4, 2), **options)


def other_field_values(**options):
    table, instance = stark.KoalaBear([[0, 1, 2, -1]]), stark.Poseidon2(stark.KoalaBear)
    protocol = stark.Plonky3(hash=instance, extension=4, **options)
    arrays = table, stark.Ext4(stark.BabyBear(-1)), stark.Ext2([1, 2])
    return *arrays, stark.commit(table, hash=instance), stark.Challenger(protocol), protocol


def codes_values():
    h, key = [[1, 1, 0], [0, 1, 1]], jax.random.key(0)
    decoder = codes.decoder(h, 0.1)
    return decoder, codes.decode(decoder, [1, 0]), codes.distance_search(h, None, key, 1)


def later_values():
    """Those that the first release lacked, and that a later one stores in another way."""
    h, row = [[1, 1, 0], [0, 1, 1]], np.arange(2)
    hollow = [0, 1, 2], [1, 0]
    pivoted = (
        sparse.ldl(sparse.analyze(([2.0, 2.0], *hollow[::-1])), [2.0, 2.0], refine=2),
        sparse.lu(sparse.analyze(([2.0, 0.5], *hollow[::-1]), view="general"), [2.0, 0.5]),
    )
    results = (
        codes.osd(h, [1, 0], range(3)),
        codes.logicals([[1, 1, 1, 1]], [[1, 1, 1, 1]]),
        codes.distance_bound(h, None, jax.random.key(0), 1),
        codes.ErrorModel(gf2.pack(h), np.full(3, 0.1), gf2.pack([[1, 0, 0]])),
        lattice.Closest(*[row] * 4),
    )
    return codes.decoder(h, [0.9, 1, 0.1]), *pivoted, *results


def map_values():
    cell, moore = ext.sphere(), ext.projective_space(1, 2)
    top, sphere = ext.module_map(cell, moore, {"x0": "x2"}, degree=2), ext.resolve(cell, 3)
    h0, h1 = sphere.h(0), sphere.h(1)
    pinch = ext.induced(top, sphere, ext.resolve(moore, 3))
    return top, ext.chain_map(h1), pinch, ext.massey(h0, h1, h0)


def part_values():
    """Those that otherwise only lie inside other values, or hold no array."""
    proof = proof_values()[0]
    held = proof.fri, proof.openings[0], proof.protocol.security(32), stark.BabyBear(3)
    vector = combinatorics.SparseVectors(5, 2, [-1, 1]).unrank(3)
    return (
        *held,
        vector,
        stark.Poseidon2(stark.BabyBear),
        stark.TwoRounds(max, min, 1, 1),
        table := stark.Table(max, 32, 1, fixed=stark.Goldilocks([range(32)]), periodic=[[1, 2]]),
        stark.setup([table], proof.protocol),
        codes.SinterDecoder(),
        lattice.LevelNorms(np.zeros((1, 2)), np.True_),
    )


def homotopy_values():
    """With d2 by a chosen homotopy, and by the zero one."""
    wedge = ext.cell_module({"x": 0, "y": 1})
    choices = {(0, 2, 0): "y"}, {}
    return [ext.resolve(wedge, 2, 2).choose_homotopy(x).extend(2, 2, d2=True) for x in choices]


VALUES = {
    "gf2": gf2_values,
    "codes": codes_values,
    "steenrod": steenrod_values,
    "ext": ext_values,
    "stark": stark_values,
    "other_fields": other_field_values,
    "proofs": proof_values,
    "combinatorics": combinatorics_values,
    "lattice": lattice_values,
    "sparse": sparse_values,
    "later": later_values,
}
MARKS = dict.fromkeys(
    ["codes", "other_fields", "proofs", "later"], pytest.mark.exhaustive
) | dict.fromkeys(["gf2", "stark"], pytest.mark.smoke)
FAMILIES = [pytest.param(x, marks=MARKS.get(x, ()), id=x) for x in VALUES]


def all_values():
    makers = VALUES | {"homotopies": homotopy_values, "maps": map_values, "parts": part_values}
    return {name: make() for name, make in makers.items()}


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    Path(sys.argv[1]).write_bytes(pickle.dumps(all_values()))
