"""KoalaBear, BabyBear and the quadratic extension of Goldilocks, against Python's integers."""

import functools
import itertools
import operator
import pickle

import jax
import numpy as np
import pytest

from jaxalg import stark
from jaxalg._backend import SERIAL
from jaxalg._backend.launch import limbs
from jaxalg.stark import BabyBear, Ext2, Ext3, Ext4, Goldilocks, KoalaBear, P
from jaxalg.stark._field.scalar import horner
from jaxalg.stark._poly import butterflies, ntt_gpu, ntt_steps
from jaxalg.testing import assert_backends_identical
from tests import oracles, tiers
from tests.stark import plain
from tests.stark.checks import objects, values
from tests.stark.plain import EXTENSIONS, awkward
from tests.tiers import not_on_gpu, not_serial, on

BACKENDS = "portable", "serial", "gpu"
each_bear = pytest.mark.parametrize("field", [KoalaBear, BabyBear])
each_field = pytest.mark.parametrize("field", list(EXTENSIONS))


@each_bear
def test_operators_at_every_carry(field, rng):
    p = field.p
    a, b = np.meshgrid(
        *[np.array([*plain.edges(p), *range(p - 300, p), *awkward(field, rng, 400)])] * 2
    )
    for op in operator.add, operator.sub, operator.mul:
        assert (op(field(a), field(b)).to_numpy() == op(a, b) % p).all()


@each_bear
def test_barretts_estimate_is_short_by_under_two(field):
    p = field.p
    assert 2**30 / p + (p * p >> 30) / 2**32 * (2**62 % p) / p < 1
    assert (p * p >> 29) * (2**62 // p) < 2**64
    assert (2**32 - 1) * (2**32 % p + 1) < p * p


@each_field
def test_registers_at_every_carry(field, rng):
    """The kernels' arithmetic, on Python's integers. Any uint64 is a loose word of Goldilocks."""
    p, size, loose = (
        field.p,
        1 + (field is Goldilocks),
        [P, P + 1, 2**64 - 1] * (field is Goldilocks),
    )
    a, b = np.meshgrid(*[np.array([*plain.edges(p), *loose, *awkward(field, rng, 40)], object)] * 2)
    constants = [*range(-5, 6), *(pow(2, k, p) for k in range(-96, 96, 5)), 12345678901234567]

    def formula(ops, words):
        r = field._base.registers(ops)
        x, y = map(r.enter, words)
        total, gap = r.add(x, y), r.subtract(x, y)
        results = [total, gap, r.multiply(x, y), r.term(total, gap)]
        results += [r.add_multiple(total, gap, c % p) for c in constants]
        return [r.leave(z) for z in results]

    expected = [a + b, a - b, a * b, a * a - b * b, *(a + b + c * (a - b) for c in constants)]
    assert (np.array(limbs.evaluate(formula, [a, b], size)) == np.array(expected) % p).all()


@each_bear
def test_a_long_sum_of_the_largest_products(field):
    def total(x):
        def add(_, words):
            return field._base.add_product(SERIAL, words, x, x)

        return field._base.residue_of_sum(
            SERIAL, jax.lax.fori_loop(0, 999, add, field._base.empty_sum())
        )

    assert jax.jit(total)(np.uint32(field.p - 1)) == 999


@pytest.mark.parametrize("seed", range(4))
def test_any_formula_in_goldilocks_registers(seed):
    """Bounds and offsets are worked out as it is written, and must hold whatever came before."""
    rng = np.random.default_rng(seed)
    words = list(awkward(Goldilocks, rng, 4, 60).astype(object))
    words[0][:], words[1][::2], words[2][::3] = 2**64 - 1, 0, 2**64 - 1
    expected = list(words)

    def formula(ops, words):
        r = Goldilocks._base.registers(ops)
        xs = list(map(r.enter, words))
        for _ in range(150):
            i, j, k = len(xs) - 1 - rng.integers(0, 4, 3)
            a, b, c, shift = expected[i], expected[j], expected[k], 2 ** int(rng.integers(192)) % P
            choices = [
                (r.add, (xs[i], xs[j]), a + b),
                (r.subtract, (xs[i], xs[j]), a - b),
                (r.scale, (xs[i], shift), a * shift),
                (r.add_multiple, (xs[i], xs[j], shift), a + b * shift),
                (r.term, (xs[i], xs[j]), a * b),
                (r.multiply_add, (xs[i], xs[j], xs[k]), a * b + c),
            ]
            f, operands, value = choices[rng.integers(len(choices))]
            xs.append(f(*operands))
            expected.append(value % P)
        return list(map(r.leave, xs))

    assert (np.array(limbs.evaluate(formula, words)) == np.array(expected) % P).all()


@each_bear
@pytest.mark.parametrize("radix", [2, 32])
def test_register_transforms(field, radix, rng):
    points, words = plain.coset(field, radix, 1), awkward(field, rng, radix, 200)

    def formula(ops, words):
        r = field._base.registers(ops)
        return list(map(r.leave, butterflies.transform(r, list(map(r.enter, words)), points[1])))

    powers = np.array([[pow(x, k, field.p) for k in range(radix)] for x in points], object)
    assert (np.array(limbs.evaluate(formula, list(words), 1)) == powers @ words % field.p).all()


@each_bear
def test_any_integer_is_reduced(field):
    for xs in (
        np.int64([-(2**63), -1, 2**63 - 1]),
        np.uint64([2**64 - 1]),
        np.int8([-128]),
        [-(2**99)],
    ):
        assert values(field(xs)) == [int(x) % field.p for x in xs]
    assert field(1).to_jax().dtype == np.uint32


@pytest.mark.exhaustive
@pytest.mark.parametrize("field", [Goldilocks, tiers.plain(KoalaBear), on("portable", BabyBear)])
@not_serial
def test_extensions(field, rng, backend):
    (extension, degree, _), times = EXTENSIONS[field], functools.partial(plain.product, field)
    rows = [[0] * degree, *awkward(field, rng, 36, degree).tolist()][::-1]
    x, one = extension(rows), [1] + [0] * (degree - 1)
    assert values(x * x[::-1]) == list(map(times, rows, rows[::-1]))
    assert list(map(times, rows, values(1 / x))) == [one if any(y) else y for y in rows]
    assert values(x[1] ** 5) == functools.reduce(times, [rows[1]] * 5)
    assert values(x.cumprod()) == list(itertools.accumulate(rows, times))
    assert values(x.cumsum()) == (np.cumsum(np.array(rows, object), axis=0) % field.p).tolist()


@pytest.mark.exhaustive
@pytest.mark.parametrize("field", [Goldilocks, KoalaBear, BabyBear])
def test_array_methods(field, rng):
    (extension, degree, _), p = EXTENSIONS[field], field.p
    rows, column = awkward(field, rng, 5, degree), awkward(field, rng, 5)
    x, y, first = extension(rows), field(column), np.eye(degree, dtype=object)[0]
    assert values(x.sum()) == (rows.sum(axis=0) % p).tolist()
    assert values(y - x) == ((column[:, None] * first - rows) % p).tolist()
    assert values(y.at[[0, 0]].add(p - 1))[0] == (column[0] - 2) % p
    assert values(y ** np.arange(5)) == [pow(c, k, p) for k, c in enumerate(column)]
    assert values(stark.where([True, False], y[:2], x[:2])) == [
        list(column[0] * first),
        list(rows[1]),
    ]
    assert np.roll(x, 1).tolist() == np.roll(rows, 1, axis=0).tolist()
    assert x.to_bytes("little").tobytes() == plain.as_bytes(field, rows.ravel())
    options = {} if field is Goldilocks else {"base": field}
    for same in (
        type(x).from_bytes(x.to_bytes(), **options),
        pickle.loads(pickle.dumps(x)),
        eval(repr(x)),
    ):
        assert (same == x).all()
    drawn = type(x).random(jax.random.key(0), 500, **options).to_numpy()
    assert drawn.max() < p and abs(drawn.astype(float).mean() / p - 0.5) < 0.04


def test_winterfells_quadratic():
    w = Ext2([0, 1], quadratic=(-2, 1))
    assert w * w == w - 2 and (w + 5) / (w + 5) == 1 and Ext2(w).quadratic == (P - 2, 1)


@pytest.mark.exhaustive
@each_bear
@pytest.mark.parametrize("bit_reversed", [False, True])
@not_on_gpu
def test_transforms_equal_horner(field, bit_reversed, rng, backend, monkeypatch):
    if backend == "serial":  # so that short columns take several passes
        for name, value in {"PASS_BITS": 3, "STEP_BITS": 2, "TILE": 32}.items():
            monkeypatch.setattr(ntt_gpu, name, value)
        monkeypatch.setattr(ntt_steps, "LARGEST_CONSTANT", 16)
    words, order = awkward(field, rng, 3, 32), oracles.bit_reversed if bit_reversed else list
    points = order(plain.coset(field, 64, 5))
    assert values(stark.domain(64, 5, bit_reversed=bit_reversed, field=field)) == points
    trace = field([plain.evaluate(field, c, plain.coset(field, 32, 1)) for c in words])
    evals = stark.lde(trace, 2, 5, bit_reversed=bit_reversed)
    assert values(evals) == [plain.evaluate(field, c, points) for c in words]
    coefficients = stark.intt(evals, 5, bit_reversed=bit_reversed)
    assert values(coefficients) == np.pad(words, [(0, 0), (0, 32)]).tolist()


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [1, 6, 10, 11, 17, 20, 21])
def test_every_size_agrees_with_the_cpu(bits):
    field, count = [KoalaBear, BabyBear][bits % 2], 37 if bits < 14 else 3 if bits < 21 else 1
    blowup, reverse = 2 ** (bits % 3), bits % 4 == 1

    def there_and_back(x):
        coefficients = stark.intt(x, bit_reversed=reverse)
        return stark.ntt(coefficients, 3, blowup=blowup, bit_reversed=reverse)

    assert_backends_identical(there_and_back, field.random(jax.random.key(bits), (count, 2**bits)))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "field", [on("portable gpu", Goldilocks), tiers.plain(KoalaBear), on("portable", BabyBear)]
)
def test_opening_and_folding(field, rng, backend):
    extension, degree, _ = EXTENSIONS[field]
    words, z = awkward(field, rng, 2, 8), extension(awkward(field, rng, degree) + 12345)
    points, point = np.array(plain.coset(field, 16, 3), object), objects(z)
    table = np.array([plain.evaluate(field, c, points) for c in words], object)
    evals, at_z = field(table), [horner(c, point) for c in words]
    found = stark.barycentric(evals, z, stride=2)
    assert objects(found).tolist() == at_z
    deep = objects(stark.deep_quotient(evals, z, found, [1, 7]))
    assert (deep * (points - point) == table[0] - at_z[0] + (table[1] - at_z[1]) * 7).all()
    folded = [horner(words[0, ::2] + words[0, 1::2] * point, x * x) * 2 for x in points[:8]]
    assert objects(stark.fri_fold(evals[0], z)).tolist() == folded
    terms = np.frompyfunc(lambda x: (point - x).inverse(), 1, 1)(table)
    assert (objects(stark.logup(1, z - evals)) == terms.sum(axis=0).cumsum()).all()


def test_a_transcript_draws_from_any_field():
    transcript = stark.Transcript(b"seed")
    seed = transcript.squeeze()[1].tobytes()
    numbers = [oracles.keccak256(seed + i.to_bytes(8, "little"))[:16] for i in range(4)]
    _, drawn = transcript.draw(field=Ext4(BabyBear(0)))
    assert values(drawn) == [int.from_bytes(x, "little") % BabyBear.p for x in numbers]


def verify_as(field):
    table = KoalaBear([[1, 2]])
    opening = stark.Opening(table.T[None], np.zeros((1, 0, 32), np.uint8))
    return stark.verify(bytes(32), [0], opening, 2, rows_per_leaf=2, columns=1, field=field)


@pytest.mark.parametrize(
    "mix",
    [
        operator.add,
        operator.eq,
        operator.truediv,
        np.array_equal,
        lambda a, b: stark.stack([a, b]),
        lambda a, b: a.at[0].set(b[0]),
        lambda a, b: Ext4(a) * b,
        lambda a, b: Ext4(b, KoalaBear),
        lambda a, b: stark.ntt(a, b[0]),
        lambda a, b: stark.barycentric(a, b),
        lambda a, b: stark.barycentric_weights(2, b[0]).evaluate(a),
        lambda a, b: stark.deep_quotient(a, b[0], 1, 1),
        lambda a, b: stark.fri_fold(a, b[0]),
        lambda a, b: stark.logup(a, b[None]),
        lambda a, b: stark.commit([a, b]),
        lambda a, b: stark.Poseidon2(KoalaBear)(b),
        lambda a, b: stark.check_trace(lambda row, *_: [row], a[None], b),
        lambda a, b: stark.check_trace(lambda row, *_: [row * b[0]], a[None], []),
        lambda a, b: stark.Challenger(stark.Plonky3(extension=4, field=KoalaBear)).observe(b),
    ],
)
@pytest.mark.parametrize("other", [BabyBear, Goldilocks])
def test_mixing_fields_is_an_error(mix, other):
    with pytest.raises(ValueError, match="different fields"):
        mix(KoalaBear([1, 2]), other([1, 2]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: KoalaBear(BabyBear(1)), TypeError, "lies in BabyBear"),
        (lambda: Ext2([1, 2]) + Ext3([1, 2, 3]), ValueError, "different fields"),
        (lambda: Ext3(KoalaBear(1)), ValueError, "different fields"),
        (lambda: Ext2([1, 2], (4, 0)), ValueError, "has a root"),
        (lambda: Ext4([1, 2, 3, 4]), ValueError, "needs base=KoalaBear or"),
        (lambda: Ext4(Goldilocks(1)), ValueError, "not Goldilocks"),
        (lambda: Ext4([1, 2, 3], KoalaBear), ValueError, "trailing axis of 4"),
        (lambda: KoalaBear.from_bytes(KoalaBear.p.to_bytes(4)), ValueError, "p or more"),
        (lambda: stark.lde(KoalaBear([1, 2]), 2**24), ValueError, r"no domain past 2\*\*24"),
        (lambda: stark.domain(2, field="KoalaBear"), TypeError, "must be a field"),
        (lambda: verify_as(BabyBear), ValueError, "states field=BabyBear"),
        (lambda: verify_as(Ext4), TypeError, "two base fields"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
