import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import Ext3, Goldilocks, Opening, P, Transcript


def ones(*shape):
    return Goldilocks(np.ones(shape, int))


def on_length(n, f):
    return jax.eval_shape(lambda x: f(Goldilocks(x)), jax.ShapeDtypeStruct((n,), np.uint64))


def prove(trace, protocol=None):
    return stark.prove(lambda row, *_: [row - 1], trace, [], protocol or stark.Plonky3())


def verify(root=bytes(32), leaves=0, values=(2, 1), path=(1, 32)):
    opening = Opening(ones(*values), np.zeros(path, np.uint8))
    return stark.verify(root, leaves, opening, 4, rows_per_leaf=2, columns=1, field=opening.values)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Goldilocks(1.0), TypeError, "must hold integers"),
        (lambda: Goldilocks(Ext3([1, 2, 3])), TypeError, "not in the base field"),
        (lambda: Goldilocks([ones(), ones()]), TypeError, "stark.stack"),
        (lambda: Ext3([1, 2]), ValueError, "trailing axis of 3"),
        (lambda: Ext3([1, 2, 3], (8, 0)), ValueError, "has a root"),
        (lambda: Ext3([1, 2, 3], (0, 7)), ValueError, "has a root"),
        (lambda: Ext3([1, 2, 3], (0, 0)), ValueError, "has a root"),
        (lambda: Ext3([1, 2, 3], 2), ValueError, "must be a pair"),
        (lambda: Ext3([1, 2, 3], (1, 1)) * Ext3([1, 2, 3]), ValueError, "different fields"),
        (lambda: Ext3(Ext3([1, 2, 3]), (1, 1)), ValueError, "different fields"),
        (lambda: ones(2) + ones(3), ValueError, "do not broadcast"),
        (lambda: ones() ** 0.5, TypeError, "must be an integer"),
        (lambda: ones() ** [2**64], ValueError, "must fit"),
        (lambda: on_length(2**32 + 1, Goldilocks.sum), ValueError, r"at most 2\*\*32 terms"),
        (lambda: stark.stack([]), ValueError, "at least one"),
        (lambda: stark.ntt([1, 2]), TypeError, "wrap it"),
        (lambda: stark.ntt(ones()), ValueError, "an axis of values"),
        (lambda: stark.ntt(ones(0)), ValueError, "power of two, not 0"),
        (lambda: stark.intt(ones(3)), ValueError, "power of two, not 3"),
        (lambda: stark.ntt(ones(2), root=2**48), ValueError, r"order 2\*\*32"),
        (lambda: stark.lde(ones(2), 3), ValueError, "blowup must be a power of two"),
        (lambda: stark.lde(ones(2), -2), ValueError, "blowup must be a power of two"),
        (lambda: stark.lde(ones(2), 2, offset=P), ValueError, "must not be zero"),
        (lambda: stark.lde(ones(2), 2**32), ValueError, r"no domain past 2\*\*32"),
        (lambda: on_length(2**33, stark.ntt), ValueError, r"no domain past 2\*\*32"),
        (lambda: jax.jit(stark.lde)(ones(2), 2), TypeError, "known at trace time"),
        (lambda: stark.domain(6), ValueError, "power of two"),
        (lambda: stark.split(ones(4), 0), ValueError, "parts must be from 1"),
        (lambda: stark.keccak256("abc"), TypeError, "not text"),
        (lambda: stark.keccak256([256]), ValueError, "from 0 to 255"),
        (lambda: stark.keccak256(jnp.arange(3)), TypeError, "must hold uint8"),
        (lambda: Transcript().append(5), ValueError, "an axis of bytes"),
        (lambda: Transcript().draw_indices(10), ValueError, "power of two"),
        (lambda: stark.commit(ones(3)), ValueError, "power of two"),
        (lambda: stark.commit(ones(1)), ValueError, "rows_per_leaf=1"),
        (lambda: stark.commit(ones(4), 3), ValueError, "rows_per_leaf must be a power of two"),
        (lambda: stark.commit(ones(4), cap=3), ValueError, "cap must be a power of two"),
        (lambda: stark.commit(ones(4), byte_order="="), ValueError, "'big' or 'little'"),
        (lambda: stark.commit([ones(4), ones(8)], cap=4), ValueError, "leave out the table of 4"),
        (lambda: Goldilocks.from_bytes(bytes(9)), ValueError, "has 8 bytes"),
        (lambda: Goldilocks.from_bytes(P.to_bytes(8)), ValueError, "p or more"),
        (lambda: ones(2).at[2].set(1), IndexError, "out of range"),
        (lambda: ones(2).at[0].set([1, 2]), ValueError, "do not fit"),
        (lambda: stark.domain(2, ones(2)), ValueError, "one element"),
        (lambda: stark.logup(1, ones(4)), ValueError, r"\(fractions, rows\)"),
        (lambda: stark.Plonky3(hash="sha2"), ValueError, "hash must be 'keccak'"),
        (lambda: stark.Plonky3(blowup=1), ValueError, "blowup must be from 2"),
        (lambda: stark.Plonky3(arity=3), ValueError, "arity must be a power of two"),
        (lambda: stark.LambdaVM(queries=0), ValueError, "queries must be from 1"),
        (lambda: prove(ones(1, 8), stark.Plonky3), TypeError, r"Plonky3\(\.\.\.\)"),
        (lambda: prove(ones(8)), ValueError, r"\(columns, rows\)"),
        (lambda: prove(ones(8, 3)), ValueError, "power of two, not 3"),
        (lambda: prove(Ext3(ones(1, 8))), TypeError, "base field"),
        (lambda: prove(ones(1, 8), stark.Plonky3(final_length=8)), ValueError, "from 16 to"),
        (lambda: prove(ones(1, 8), stark.LambdaVM(arity=(2,))), ValueError, "for 4 rows, not 8"),
        (lambda: on_length(2**29, lambda x: prove(x[None])), ValueError, "to 268435456"),
        (lambda: stark.Challenger(stark.Plonky3()).observe(b"abc"), ValueError, "multiple of 8"),
        (lambda: on_length(2**31, stark.commit), ValueError, r"at most 2\*\*30 rows"),
        (lambda: stark.commit(ones(4)).open(ones(4), 2), ValueError, "from 0 to 1"),
        (lambda: stark.commit(ones(4)).open(ones(8), 0), ValueError, "commits to 4 rows"),
        (lambda: verify(root=bytes(31)), ValueError, "32 bytes"),
        (lambda: verify(values=(2,)), ValueError, "rows_per_leaf, width"),
        (lambda: verify(leaves=[0, 1]), ValueError, "were opened"),
        (lambda: stark.barycentric(ones(3), 0), ValueError, "power of two"),
        (lambda: stark.barycentric(ones(2), 0, stride=4), ValueError, "stride = 4"),
        (lambda: stark.barycentric(ones(2), 0, offset=0), ValueError, "must not be zero"),
        (lambda: stark.barycentric_weights(2, 0).evaluate(ones(4)), ValueError, "take 2 values"),
        (lambda: stark.deep_quotient(ones(2, 4), 0, [1, 1], 1), ValueError, "coefficients must"),
        (lambda: stark.fri_fold(ones(1), 0), ValueError, "cannot be folded"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("call", [lambda: Goldilocks(2**40), lambda: stark.domain(2), Transcript])
def test_32_bit_mode_is_refused(call):
    with jax.enable_x64(False), pytest.raises(ValueError, match="jax_enable_x64"):
        call()
