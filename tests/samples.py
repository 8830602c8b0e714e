"""Every public name, with sample arguments for those that the contract covers."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from jaxalg import codes, combinatorics, gf2, lattice, sparse, stark, steenrod
from jaxalg._checks import as_array


class Sample(NamedTuple):
    """`f(*draw(rng))` uses the exports in `covers`, and on an H100 launches these kernels."""

    covers: str
    f: Callable
    draw: Callable
    kernels: str = ""
    needs_x64: bool = False
    rounds: bool = False  # so that devices agree only to a tolerance


def bits(rng, *shape):
    return rng.integers(0, 2, shape, np.uint8)


def matrix(rng, *shape):
    return gf2.pack(bits(rng, *shape))


def element(rng, degree, *batch):
    words = matrix(rng, *batch, 1, len(steenrod.basis(degree))).words
    return steenrod.Element(words[..., 0, :], degree)


def _odd_product(x, y):
    a, b = (steenrod.Element.from_coefficients(*z, prime=3) for z in [(x, 37), (y, 22)])
    return (a * b * 2).coefficients


def words64(rng, *shape):
    return jnp.asarray(rng.integers(0, 2**64, shape, np.uint64))


def _field_expression(x, y):
    others = stark.Ext2(y[:, :2]) * x, stark.BabyBear(x) * 5
    x, y = stark.Goldilocks(x), stark.Ext3(y)
    return stark.concatenate([stark.stack([x[0], 7]), (x**5 - 1) / y]), others


def base(rng, *shape):
    return stark.Goldilocks(words64(rng, *shape))


def _extension(evals):
    parts = stark.split(stark.intt(stark.lde(evals, 2), 3), 3)
    return stark.bit_reverse(stark.ntt(parts)) * stark.domain(4)


def _hashed(words):
    states = stark.Poseidon2(stark.KoalaBear)(words)
    return stark.commit(stark.Ext4(states) * states, hash="poseidon2")


def _opened(columns, leaf):
    tree = stark.commit(columns)
    opening = tree.open(columns, leaf)
    holds = stark.verify(tree.root, leaf, opening, 4, rows_per_leaf=2, columns=2, field=columns)
    return tree, opening, stark.leaf_rows(leaf, 4), holds


def _proof(trace):
    def air(row, next_row, public):
        return [row * next_row, stark.send("bus", row), stark.receive("bus", next_row)]

    protocol = stark.Plonky3(queries=2, query_bits=2)
    return stark.prove(
        stark.setup(stark.Table(air, 2, 1), protocol), trace, [], protocol, check=False
    )


def _whole_interface(space, ranks):
    items = space.unrank(ranks)
    return items, space.in_range(ranks), space.rank(items), space.batch(ranks[0], 3)


def _other_spaces(spaces, ranks):
    items = [space.unrank(ranks) for space in spaces]
    return [x.rank(y) for x, y in zip(spaces, items, strict=True)], spaces[-1].to_dense(items[-1])


def _search_arguments(rng):
    space = combinatorics.SparseVectors(4, 2, rng.integers(-9, 9, 2))
    prepared = lattice.prepare(rng.integers(-9, 10, (2, 2)) + 20 * np.eye(2, dtype=int))
    return prepared, space, rng.integers(-99, 99, (5, 2), np.int32)


def _babai_arguments(rng):
    basis = rng.integers(-9, 10, (5, 6)) + 20 * np.eye(5, 6, dtype=int)
    # Far targets and near ones, so that both the quick pass and the refinement decide some.
    return lattice.prepare(basis), jnp.asarray(rng.normal(size=(3, 6)) * [[1e2], [1e12], [1e30]])


@jax.jit
def _small_bases(parts, covariance):
    basis, _ = lattice.from_complex(jax.lax.complex(*parts), parts[0, :, 0])
    reduction = lattice.lll(basis, covariance=covariance)
    prepared = lattice.prepare(reduction.basis, covariance=covariance)
    return reduction, prepared, lattice.profile(prepared)


def _sparse_maps(layout, rows):
    assembly = sparse.assembly_map(*rows, layout, view="upper", hermitian=True)
    groups = sparse.group_assembly_map(assembly, layout.panel_ptr)
    return sparse.symmetric_pattern(*rows, view="upper"), assembly, groups


def _sparse_arguments(rng):
    layout = sparse.Layout(rng.permutation(3), [0, 1, 3], [0, 3, 5], [0, 1, 2, 1, 2], [0, 3, 7])
    rows = [0, *np.sort(rng.integers(3, 8, 3))], rng.integers(0, 3, 7)
    return sparse.Layout(*map(np.int32, layout)), tuple(map(np.int32, rows))


@functools.cache
def _band(view=None):
    return sparse.analyze(scipy.sparse.csr_array(np.tri(13) - np.tri(13, k=-3)), range(13), view)


def _sparse_solver(analysis, system):
    def logdet(values):
        return sparse.cholesky(analysis, values).logdet()

    values, b = system
    factor = sparse.ldl(analysis, values, regularization=0.25)
    derivative = jax.grad(logdet)(jax.lax.stop_gradient(values + 0))
    is_ok = factor.ok & sparse.is_symmetric(analysis, values)
    return is_ok, factor.inertia, factor.solve(b), factor.sample(b), derivative


def _sparse_system(rng):
    values = rng.random(36, np.float32)
    values[0], values[2::3] = 5, 6  # the diagonal
    return _band(), (values, rng.random(13, np.float32))


def _sparse_lu(analysis, system):
    factor = sparse.lu(analysis, system[0])
    return factor.solve(system[1]), *factor.slogdet()


def _general_system(rng):
    return _band("general"), _sparse_system(rng)[1]


SAMPLES = {
    "convert": Sample(
        "gf2.pack gf2.unpack gf2.from_bytes gf2.to_bytes",
        lambda x: gf2.unpack(gf2.from_bytes(gf2.to_bytes(gf2.pack(x), "big"), 35)),
        lambda rng: (jnp.asarray(bits(rng, 5, 37)),),
    ),
    "construct": Sample(
        "gf2.zeros gf2.eye gf2.random gf2.kron gf2.circulant",
        lambda key: (
            gf2.random(key, (5, 37)) + gf2.eye(5, 37) + gf2.zeros((5, 37)),
            gf2.kron(~gf2.random(key, (2, 9), 0.3), gf2.circulant(5, key)),
        ),
        lambda rng: (rng.integers(0, 2**32, 2, np.uint32),),
        "gf2_transpose",
    ),
    "rearrange": Sample(
        "gf2.transpose gf2.take_rows gf2.take_columns gf2.concatenate",
        lambda a, i: gf2.concatenate([a.T[:, 1:], gf2.take_columns(gf2.take_rows(a, i), i[:3])], 1),
        lambda rng: (matrix(rng, 35, 37), rng.integers(-3, 40, 37, np.int32)),
        "gf2_transpose",
    ),
    "vectors": Sample(
        "gf2.matvec gf2.vecmat gf2.row_weights",
        lambda a, x: ((a @ x) @ a, gf2.row_weights(a)),
        lambda rng: (matrix(rng, 5, 37), bits(rng, 37)),
    ),
    "matmul": Sample(
        "gf2.matmul gf2.BitMatrix",
        gf2.matmul,
        lambda rng: (matrix(rng, 37, 70), matrix(rng, 70, 45)),
        "gf2_transpose gf2_matmul",
    ),
    "addmul": Sample(
        "gf2.addmul",
        gf2.addmul,
        lambda rng: (matrix(rng, 5, 45), matrix(rng, 5, 9), matrix(rng, 9, 45)),
        "gf2_matmul_shallow",
    ),
    "rref": Sample(
        "gf2.rref gf2.Echelon",
        gf2.rref,
        lambda rng: (matrix(rng, 2100, 70),),
        "gf2_pivots gf2_transpose gf2_matmul",
    ),
    "spaces": Sample(
        "gf2.row_space gf2.null_space gf2.left_null_space gf2.Subspace",
        lambda a: (gf2.row_space(a), gf2.null_space(a), gf2.left_null_space(a)),
        lambda rng: (matrix(rng, 9, 9),),
        "gf2_eliminate gf2_transpose",
    ),
    "solve": Sample(
        "gf2.solve gf2.Solution",
        lambda a, b: gf2.solve(gf2.rref(a, transform=True), b),
        lambda rng: (matrix(rng, 9, 8), matrix(rng, 9, 5)),
        "gf2_eliminate gf2_matmul_shallow",
    ),
    "inv": Sample(
        "gf2.inv gf2.Inverse gf2.det gf2.rank",
        lambda a: (gf2.inv(a), gf2.det(a)),
        lambda rng: (matrix(rng, 3, 3),),
        "gf2_eliminate",
    ),
    "logicals": Sample(
        "codes.logicals codes.Logicals",
        lambda hx: codes.logicals(gf2.concatenate([hx, hx], axis=1), [[1] * 8]),
        lambda rng: (matrix(rng, 2, 4),),
        "gf2_eliminate gf2_transpose gf2_matmul_shallow",
    ),
    "distance": Sample(
        "codes.distance_bound codes.DistanceBound",
        lambda h, key: codes.distance_bound(h[:4], h[4:], key, 3),
        lambda rng: (matrix(rng, 5, 9), rng.integers(0, 2**32, 2, np.uint32)),
        "codes_information_set gf2_eliminate gf2_transpose gf2_matmul_shallow",
    ),
    "osd": Sample(
        "codes.osd codes.Correction",
        lambda h, s, order, costs: codes.osd(h, s, order, costs=costs, sweep=2),
        lambda rng: (
            matrix(rng, 4, 9),
            bits(rng, 2, 4),
            rng.permutation(9).astype(np.int16),
            rng.random(9, np.float32),
        ),
        "codes_osd gf2_transpose",
    ),
    "decode": Sample(
        "codes.decode codes.Decoder codes.Decoded",
        functools.partial(codes.decode, iterations=3),
        lambda rng: (
            codes.decoder(np.eye(4, 9, dtype=int) | np.eye(4, 9, 1, dtype=int), rng.random(9) / 2),
            bits(rng, 3, 4),
        ),
        "codes_relay codes_order codes_osd",
    ),
    "multiply": Sample(
        "steenrod.multiply steenrod.Element",
        steenrod.multiply,
        lambda rng: (element(rng, 23), element(rng, 17)),
        "milnor_terms milnor_product",
    ),
    "odd_multiply": Sample(
        "steenrod.multiply",
        _odd_product,
        lambda rng: tuple(rng.integers(-9, 9, size, np.int16) for size in (8, 4)),
        "odd_product",
    ),
    "products": Sample(
        "steenrod.products",
        lambda a, b: steenrod.products([(a, b), (b, b)]),
        lambda rng: (element(rng, 15), element(rng, 9)),
        "milnor_terms milnor_product",
    ),
    "hopf": Sample(
        "steenrod.antipode steenrod.coproduct",
        lambda a: steenrod.coproduct(steenrod.antipode(a), 3),
        lambda rng: (element(rng, 6),),
    ),
    "regular": Sample(
        "steenrod.left_matrix steenrod.right_matrix",
        # No factor is shared, or XLA would merge launches and change their count.
        lambda a, b: (steenrod.left_matrix(a, 7), steenrod.right_matrix(b, 8)),
        lambda rng: (element(rng, 10), element(rng, 9)),
        "milnor_terms milnor_product",
    ),
    "field": Sample(
        "stark.Goldilocks stark.Ext2 stark.Ext3 stark.BabyBear stark.stack stark.concatenate",
        _field_expression,
        lambda rng: (words64(rng, 19), words64(rng, 19, 3)),
        "field_power field_inverse",
        needs_x64=True,
    ),
    "ntt": Sample(
        "stark.ntt stark.intt stark.lde stark.split stark.bit_reverse stark.domain",
        _extension,
        lambda rng: (base(rng, 3, 4),),
        "ntt_pass",
        needs_x64=True,
    ),
    "commit": Sample(
        "stark.commit stark.MerkleTree stark.Opening stark.leaf_rows stark.verify",
        _opened,
        lambda rng: (base(rng, 2, 4), rng.integers(0, 2, (), np.int32)),
        "merkle_leaves merkle_levels sponge_digest sponge_permutation",
        needs_x64=True,
    ),
    "poseidon2": Sample(
        "stark.Poseidon2 stark.KoalaBear stark.Ext4",
        _hashed,
        lambda rng: (words64(rng, 2, 16),),
        "merkle_leaves merkle_levels sponge_permutation",
        needs_x64=True,
    ),
    "scans": Sample(
        "stark.roll stark.where stark.logup",
        lambda x, y: stark.logup(stark.roll(x, 1), stark.where(x == 0, 1, y).at[0, 1].set(x[1, 1])),
        lambda rng: (base(rng, 2, 19), base(rng, 2, 19)),
        "logup_fractions field_inverse field_scan",
        needs_x64=True,
    ),
    "prove": Sample(
        "stark.prove stark.Proof stark.PrunedOpening "
        "stark.Challenger stark.fri_prove stark.FriProof stark.Table stark.send stark.receive "
        "stark.setup stark.Setup",
        _proof,
        lambda rng: (base(rng, 1, 2),),
        "ntt_pass merkle_leaves merkle_levels duplex grind air_composition air_values fri_fold "
        "field_scan field_powers field_inverse barycentric_sums deep_combination",
        needs_x64=True,
    ),
    "transcript": Sample(
        "stark.Transcript stark.keccak256",
        lambda transcript, data: transcript.append(data).draw(2),
        lambda rng: (stark.Transcript(rng.bytes(rng.integers(136))), bits(rng, 90)),
        "duplex sponge_digest",
        needs_x64=True,
    ),
    "deep": Sample(
        "stark.deep_quotient stark.fri_fold",
        lambda evals, z, c: stark.fri_fold(stark.deep_quotient(evals, z, c, c), z),
        lambda rng: (base(rng, 3, 4), base(rng), base(rng, 3)),
        "deep_combination field_inverse",
        needs_x64=True,
    ),
    "barycentric": Sample(
        "stark.barycentric stark.barycentric_weights stark.BarycentricWeights",
        functools.partial(stark.barycentric, stride=2),
        lambda rng: (base(rng, 3, 16), base(rng)),
        "field_power barycentric_terms barycentric_sums",
        needs_x64=True,
    ),
    "combinations": Sample(
        "combinatorics.Combinations combinatorics.Space combinatorics.Batch",
        _whole_interface,
        lambda rng: (combinatorics.Combinations(20, 4), rng.integers(-500, 5500, 131, np.int32)),
        "unrank_combinations",
    ),
    "other_spaces": Sample(
        "combinatorics.Multisets combinatorics.Permutations "
        "combinatorics.SparseVectors combinatorics.SparseVector",
        _other_spaces,
        lambda rng: (
            (
                combinatorics.Multisets(6, 2),
                combinatorics.Permutations(4, 3),
                combinatorics.SparseVectors(4, 2, rng.random(2, np.float32)),
            ),
            rng.integers(-3, 30, 9, np.int32),
        ),
        "unrank_combinations unrank_permutations unrank_product",
    ),
    "product": Sample(
        "combinatorics.Product",
        _whole_interface,
        lambda rng: (
            combinatorics.Product(rng.random(3, np.float32), 5),
            rng.integers(-20, 260, 131, np.int32),
        ),
        "unrank_product",
    ),
    "babai": Sample(
        "lattice.babai lattice.Nearest lattice.PreparedBasis",
        lattice.babai,
        _babai_arguments,
        "babai babai_in_order babai_remainder babai_settle",
        needs_x64=True,
    ),
    "projected": Sample(
        "lattice.project lattice.babai_projected lattice.ProjectedNearest",
        lambda p, x: lattice.babai_projected(p, lattice.project(p, x, last=3), bounds=(-1, None)),
        _babai_arguments,
        "babai babai_in_order babai_measure",
        needs_x64=True,
    ),
    "closest": Sample(
        "lattice.closest lattice.beam lattice.Closest",
        lambda p, x: (lattice.closest(p, x, 2), lattice.beam(p, x, 3, bounds=(-1, None))),
        _babai_arguments,
        "closest beam",
        needs_x64=True,
    ),
    "small_bases": Sample(
        "lattice.from_complex lattice.lll lattice.Reduction lattice.prepare lattice.profile",
        lambda *args: _small_bases(*map(as_array, args)),
        lambda rng: (rng.normal(size=(2, 2, 1)), 4 * np.eye(4) + rng.random() * np.ones((4, 4))),
        "lattice_metric lattice_lll lattice_prepare",
        needs_x64=True,
    ),
    "reduction": Sample(
        "lattice.lll lattice.success_probability",
        lambda p, x, basis: (lattice.success_probability(p, abs(x)), lattice.lll(basis, depth=2)),
        lambda rng: (*_babai_arguments(rng), rng.integers(-99, 99, (4, 5))),
        "lattice_product lattice_factor lattice_blocks",
        needs_x64=True,
    ),
    "soft_output": Sample(
        "lattice.level_norms lattice.LevelNorms",
        lambda p, x: lattice.level_norms(p, x, (0, 1)),
        _babai_arguments,
        "closest",
        needs_x64=True,
    ),
    "search": Sample(
        "lattice.search lattice.Hits",
        lambda p, space, x: lattice.search(
            p, x[0], x[1:], space, 50, start=x[0, 0] % 9, capacity=7
        ),
        _search_arguments,
        "babai babai_in_order guess_search unrank_combinations unrank_product",
        needs_x64=True,
    ),
    "sparse_maps": Sample(
        "sparse.symmetric_pattern sparse.Pattern sparse.Layout sparse.assembly_map sparse.Assembly "
        "sparse.group_assembly_map sparse.Groups",
        _sparse_maps,
        _sparse_arguments,
        "search",
    ),
    "sparse_solver": Sample(
        "sparse.Analysis sparse.cholesky sparse.ldl sparse.Factor sparse.is_symmetric",
        _sparse_solver,
        _sparse_system,
        "eliminate forward backward invert sum_rows",
        rounds=True,
    ),
    "sparse_lu": Sample(
        "sparse.lu", _sparse_lu, _general_system, "eliminate forward backward sum_rows", rounds=True
    ),
}

# These take no device arrays, or decide shapes. Their families' tests cover them.
HOST_STEPS = {
    "implementation",
    "keep_programs",
    "testing.assert_backends_identical",
    *(f"codes.{name}" for name in ("decoder", "distance_search", "DistanceSearch", "read_alist")),
    *(f"codes.{name}" for name in ("write_alist", "error_model", "ErrorModel", "SinterDecoder")),
    *(f"steenrod.{name}" for name in ("Sq", "basis", "dimension", "index", "parse", "A")),
    *(f"steenrod.{name}" for name in ("Subalgebra", "coproduct_terms", "admissible_basis")),
    *(f"steenrod.{name}" for name in ("from_admissible", "to_admissible")),
    *(f"ext.{name}" for name in ("Module", "sphere", "cell_module", "presented_module")),
    *(f"ext.{name}" for name in ("projective_space", "load_module", "SaveError")),
    *(f"ext.{name}" for name in ("Resolution", "resolve", "load", "Class", "save_module")),
    *(f"ext.{name}" for name in ("ModuleMap", "module_map", "ChainMap", "chain_map", "lift")),
    *(
        f"ext.{name}"
        for name in ("induced", "restriction", "Bracket", "massey", "secondary_product")
    ),
    *(f"ext.{name}" for name in ("cofiber", "complex_projective_space", "connecting_map")),
    *("ext.UndecidedError", "steenrod.P", "steenrod.Q"),
    "stark.P",
    "stark.Security",
    "stark.root_of_unity",
    *(f"stark.{name}" for name in ("first", "last", "transition", "lookup", "TwoRounds")),
    *(
        f"stark.{name}"
        for name in ("Plonky3", "LambdaVM", "check_trace", "verify_proof", "fri_verify")
    ),
    *(f"lattice.{name}" for name in ("sweep", "Sweep")),
    *(f"lattice.{name}" for name in ("read_basis", "write_basis", "qary_basis")),
    "lattice.chi_square_threshold",
    *("sparse.analyze", "sparse.solve"),
}


# The kernels of host steps. Those of `ext` are compiled and run by its own tests.
HOST_KERNELS = (
    "ext_build ext_panel ext_update ext_gather ext_correct ext_apply ext_apply_mod_4 "
    "ext_odd_build ext_odd_reduce ext_odd_correct ext_odd_apply"
)
