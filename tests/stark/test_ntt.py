import functools

import jax
import numpy as np
import pytest

from jaxalg import stark
from jaxalg._backend.launch import limbs
from jaxalg.stark import Ext3, Goldilocks
from jaxalg.stark._field import wrap_base
from jaxalg.stark._field.goldilocks import GOLDILOCKS
from jaxalg.stark._poly import butterflies, ntt_gpu, ntt_steps
from jaxalg.testing import assert_backends_identical
from tests import compiler, oracles
from tests.oracles import P
from tests.stark.checks import OTHER_ROOT, awkward, random_integers, values
from tests.tiers import not_on_gpu, smoke

BACKENDS = "portable", "gpu"


@pytest.mark.parametrize(
    ("shape", "blowup", "offset", "bit_reversed", "root"),
    [
        ((1,), 4, 3, False, None),
        ((3, 2), 1, 1, True, None),
        ((0, 4), 2, 3, False, None),
        ((2, 3, 8), 8, -7, True, OTHER_ROOT),
        ((5, 128), 2, 3, False, None),
    ],
)
@not_on_gpu
def test_transforms_equal_horner(shape, blowup, offset, bit_reversed, root, rng, backend):
    n, words = shape[-1], awkward(rng, *shape)
    options = {"bit_reversed": bit_reversed} | ({"root": root} if root else {})
    order = oracles.bit_reversed if bit_reversed else list

    def table(points):
        rows = [oracles.evaluate(c, points) for c in words.reshape(-1, n).tolist()]
        return np.array(rows, np.uint64).reshape(*shape[:-1], len(points))

    points = order(oracles.coset(n * blowup, offset, root))
    expected, trace = table(points), Goldilocks(table(oracles.coset(n, 1, root)))
    assert values(stark.domain(n * blowup, offset, **options)) == points
    assert (
        values(stark.ntt(Goldilocks(words), offset, blowup=blowup, **options)) == expected.tolist()
    )
    assert values(stark.lde(trace, blowup, offset, **options)) == expected.tolist()
    coefficients = stark.intt(Goldilocks(expected), offset, **options).to_numpy()
    assert coefficients[..., :n].tolist() == (words % np.uint64(P)).tolist()
    assert not coefficients[..., n:].any()


def test_extension_columns(rng, backend):
    coefficients = random_integers(rng, 4, 3)
    evals = stark.ntt(Ext3(coefficients, cubic=(1, 1)), 3)
    assert evals.cubic == (1, 1)
    assert values(evals) == [oracles.horner(coefficients, [x, 0, 0]) for x in oracles.coset(4, 3)]


@pytest.mark.parametrize("n", [1, 2, 2**9, 2**17])
def test_bit_reverse(n):
    assert values(stark.bit_reverse(Goldilocks(np.arange(n)))) == oracles.bit_reversed(range(n))


@pytest.mark.parametrize(
    ("length", "parts", "n"), [(12, 3, 4), (13, 3, 8), (2, 5, 1), (8, 1, 8), (0, 2, 1)]
)
def test_parts_recombine(length, parts, n, rng):
    coefficients, z = random_integers(rng, length), 12345
    split = stark.split(Goldilocks(coefficients), parts)
    assert split.shape == (parts, n)
    opened = [oracles.evaluate(part, [z**parts])[0] for part in values(split)]
    assert oracles.evaluate(opened, [z]) == oracles.evaluate([*coefficients, 0], [z])


@pytest.mark.parametrize("radix", [2, 4, 8, 16, 32, 64])
@pytest.mark.parametrize("root", [None, OTHER_ROOT])
def test_register_transforms_at_every_carry(radix, root, rng):
    """The kernels' arithmetic, on Python's integers."""
    points = oracles.coset(radix, 1, root)

    def formula(ops, words):
        registers = GOLDILOCKS.registers(ops)
        entered = list(map(registers.enter, words))
        xs = list(map(registers.term, entered[::2], entered[1::2]))
        results = butterflies.transform(registers, xs, points[1])
        return [registers.leave(x) for x in results]

    extremes = rng.choice(np.array([0, 1, 2**48, 2**64 - 1], np.uint64), (300, 2 * radix))
    words = np.concatenate([awkward(rng, 300, 2 * radix), extremes]).astype(object).T
    powers = np.array([[pow(x, r, P) for r in range(radix)] for x in points], object)
    expected = powers @ (words[::2] * words[1::2]) % P
    assert (np.array(limbs.evaluate(formula, list(words))) == expected).all()


@pytest.mark.exhaustive
class TestPasses:
    """The kernel's indexing, with steps so small that short columns need several passes."""

    BACKENDS = "serial", "gpu"

    @pytest.mark.parametrize(
        ("n", "blowup", "pass_bits", "step_bits", "reverse", "many_rows"),
        [
            (128, 1, 3, 1, False, 8),
            (32, 2, 3, 2, True, 8),
            (256, 1, 4, 2, True, 7),
            smoke(16, 4, 2, 1, False, 7),
        ],
    )
    def test_equal_horner(
        self, n, blowup, pass_bits, step_bits, reverse, many_rows, rng, backend, monkeypatch
    ):
        plan = {"PASS_BITS": pass_bits, "STEP_BITS": step_bits, "TILE": 32, "STRIP": 4}
        for name, value in plan.items():
            monkeypatch.setattr(ntt_gpu, name, value)
        plan = {"LARGEST_CONSTANT": 16, "LONG_STEP": 16, "MANY_ROWS": many_rows}
        for name, value in plan.items():
            monkeypatch.setattr(ntt_steps, name, value)
        words, points = awkward(rng, 7, n), oracles.coset(n * blowup, 11)
        # Unreduced on purpose, as the arithmetic takes any word.
        evals = stark.ntt(wrap_base(words, GOLDILOCKS), 11, blowup=blowup, bit_reversed=reverse)
        points = oracles.bit_reversed(points) if reverse else points
        assert values(evals) == [oracles.evaluate(c, points) for c in words.tolist()]
        coefficients = stark.intt(evals, 11, bit_reversed=reverse)
        assert values(coefficients[:, :n]) == (words % np.uint64(P)).tolist()


@pytest.mark.compiler
@pytest.mark.parametrize(("blowup", "reverse"), [(1, False), (2, True)])
def test_an_extension_needs_no_more_room_than_its_result(blowup, reverse):
    def extend(x):
        return stark.lde(wrap_base(x, GOLDILOCKS), blowup, bit_reversed=reverse)

    columns = jax.ShapeDtypeStruct((64, 2**22), np.uint64)
    memory = compiler.executable(extend, columns).memory_analysis()
    assert memory.temp_size_in_bytes <= memory.output_size_in_bytes + 2**12


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("bits", "rows"),
    [
        *((bits, 37) for bits in (1, 2, 5, 6, 9, 10, 11, 13)),
        *[(16, 3), (17, 3), (19, 3), (20, 1), (20, 17), (21, 1), (24, 1)],
    ],
)
def test_every_size_agrees_with_the_cpu(bits, rows, rng):
    x = Goldilocks(awkward(rng, rows, 2**bits))
    blowup, reverse = 2 ** (bits % 3), bits % 4 == 3 or rows == 17

    def there_and_back(x):
        coefficients = stark.intt(x, bit_reversed=reverse)
        return stark.ntt(coefficients, 3, blowup=blowup, bit_reversed=reverse)

    assert_backends_identical(there_and_back, x)


@pytest.mark.exhaustive
def test_traced_offsets_give_the_same(rng):
    x, z = Goldilocks(awkward(rng, 2, 8)), Goldilocks(awkward(rng))

    def everything(offset):
        return [
            stark.domain(8, offset, bit_reversed=True),
            stark.ntt(x, offset, blowup=2),
            stark.intt(x, offset),
            stark.lde(x, 2, offset),
            stark.barycentric(x, z, offset, 2),
            stark.deep_quotient(x, z, x[:, 0], x[:, 1], offset),
            stark.fri_fold(x, z, offset, arity=4),
        ]

    assert list(map(values, jax.jit(everything)(-5))) == list(
        map(values, everything(Goldilocks(-5)))
    )


@pytest.mark.parametrize("bit_reversed", [False, True])
def test_long_columns_go_one_at_a_time(bit_reversed, rng):
    coefficients = awkward(rng, 2, 2**15) % P
    found = stark.ntt(Goldilocks(coefficients), 3, blowup=2, bit_reversed=bit_reversed)
    points = stark.domain(2**16, bit_reversed=bit_reversed).to_numpy()
    for i in 1, 12345, 2**16 - 2:
        value = functools.reduce(
            lambda a, c: (a * int(points[i]) + c) % P, coefficients[1, ::-1].tolist()
        )
        assert values(found[1, i]) == value
