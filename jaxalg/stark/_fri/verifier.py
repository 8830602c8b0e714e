"""The verifier of FRI, on the host."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxalg._checks import require_type
from jaxalg.stark._commit.pruning import PrunedOpening, leads_to_cap
from jaxalg.stark._commit.verify import leaf_digests
from jaxalg.stark._field import (
    PrimeField,
    as_field,
    from_planes,
    in_field,
    to_words,
    wrap_base,
)
from jaxalg.stark._field.scalar import Scalar, horner, scalars
from jaxalg.stark._fri.prover import FriProof, observe_end
from jaxalg.stark._poly.domain import omega_of, power_of_two, reverse_bits
from jaxalg.stark._protocol.challenger import Challenger, scheme_for
from jaxalg.stark._protocol.protocol import AnyProtocol
from jaxalg.stark._protocol.scheme import Layer, Scheme
from jaxalg.stark._types import AnyFieldArray

DEEPEST = 30  # tree, to which siblings are padded so that all trees share a program


def fri_verify(
    proof: FriProof,
    challenger: Challenger,
    protocol: AnyProtocol,
    n: int,
    values_at: Callable[..., Any],
) -> bool:
    """Check what `fri_prove` sent. This is a host step.

    Args:
        proof: from there.
        challenger: as it was given there.
        protocol: the same.
        n: how many values there were.
        values_at: takes the queried leaves, and gives the values in their `leaf_rows`, as a field
            array of shape (queries, rows in a leaf). It must check the openings that it computes
            them from, and give None if one fails.

    Returns:
        Whether the proof holds.

    Raises:
        ValueError: as `fri_prove` does, or if `values_at` gives another shape.

    Examples:
        >>> from jaxalg.stark import Plonky3, domain, fri_prove, leaf_rows
        >>> protocol, values = Plonky3(queries=4, query_bits=0), domain(8, 7) ** 3
        >>> _, proof, _ = fri_prove(values, Challenger(protocol), protocol)
        >>> def values_at(leaves):
        ...     return values[leaf_rows(leaves, 8, rows_per_leaf=1)]
        >>> fri_verify(proof, Challenger(protocol), protocol, 8, values_at)
        True
    """
    require_type("proof", proof, FriProof, "make one with fri_prove")
    scheme = scheme_for(challenger, protocol)
    layers, shape = (
        scheme.layers(power_of_two("n", n)),
        (scheme.queries, scheme.rows_per_leaf),
    )

    def as_scalars(leaves: np.ndarray) -> Any:
        if (values := values_at(leaves)) is None:
            return None
        if (values := as_field("what values_at gives", values, scheme.base)).shape != shape:
            raise ValueError(f"values_at must give shape {shape}, not {values.shape}")
        return scalars(in_field(values, scheme.challenges))

    proof = on_host(proof)
    return is_like(proof, blank_proof(layers, scheme), scheme) and holds(
        proof, challenger, scheme, layers, as_scalars
    )


def on_host(proof: Any) -> Any:
    if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(proof)):
        raise TypeError("a proof is verified and written on the host: do so outside jit")
    return jax.tree.map(np.asarray, jax.device_get(proof))


def blank(dtype: Any, *shape: int) -> Any:
    """An array that takes no memory."""
    return np.broadcast_to(np.zeros((), dtype), shape)


def blank_base(scheme: Scheme, *shape: int) -> AnyFieldArray:
    return wrap_base(blank(scheme.base.dtype, *shape), scheme.base)


def blank_extension(scheme: Scheme, *shape: int) -> AnyFieldArray:
    return from_planes(blank_base(scheme, *shape)._planes * scheme.extension, scheme.challenges)


def blank_digests(scheme: Scheme, count: int) -> Any:
    return blank(np.uint8, count, scheme.hash.digest_bytes)


def blank_opening(values: Any, leaves: int, scheme: Scheme) -> PrunedOpening:
    return PrunedOpening(
        values, blank_digests(scheme, scheme.queries * scheme.depth(leaves)), blank(np.int32)
    )


def blank_proof(layers: Sequence[Layer], scheme: Scheme) -> FriProof:
    """It has the shapes that a proof must have."""
    trees = [(x.length // x.arity, x.arity) for x in layers if x.is_committed]
    return FriProof(
        tuple(blank_digests(scheme, min(scheme.cap, leaves)) for leaves, _ in trees),
        blank_base(scheme, len(trees)),
        blank_extension(scheme, scheme.final_length),
        blank_base(scheme),
        tuple(
            blank_opening(blank_extension(scheme, scheme.queries, arity - 1), leaves, scheme)
            for leaves, arity in trees
        ),
    )


def is_like(proof: Any, model: Any, scheme: Scheme) -> bool:
    """Whether it has the model's shapes, and canonical elements. All its bytes are digests."""
    hash, base = scheme.hash, scheme.base

    def is_canonical(x: np.ndarray) -> Any:
        if x.dtype == np.uint8:
            return hash.are_digests(to_words(x, base.dtype)).all()
        return x.dtype != base.dtype or (x < base.p).all()

    structures: list[Any] = [jax.tree.structure(x) for x in (proof, model)]
    return structures[0] == structures[1] and all(
        (x.shape, x.dtype) == (y.shape, y.dtype) and is_canonical(x)
        for x, y in zip(jax.tree.leaves(proof), jax.tree.leaves(model), strict=True)
    )


def opens(
    cap: np.ndarray,
    count: int,
    leaves: np.ndarray,
    words: np.ndarray,
    opening: PrunedOpening,
    scheme: Scheme,
) -> bool:
    """Whether these of a tree's `count` leaves hold these rows of base elements."""
    hash, base, depth = scheme.hash, scheme.base, scheme.depth(count)
    digests = leaf_digests(hash, [wrap_base(words.reshape(len(leaves), 1, -1), base)])
    siblings, cap = (
        to_words(np.pad(x, [(0, room - len(x)), (0, 0)]), base.dtype)
        for x, room in ((opening.siblings, DEEPEST * len(leaves)), (cap, scheme.cap))
    )
    return bool(leads_to_cap(hash, digests, {}, leaves, depth, siblings, opening.count, cap))


def point_at(place: int, length: int, offset: int, base: PrimeField) -> int:
    """Of a coset in bit-reversed order."""
    return offset * pow(omega_of(length, base), reverse_bits(place, length), base.p) % base.p


def holds(
    proof: FriProof,
    challenger: Challenger,
    scheme: Scheme,
    layers: list[Layer],
    values_at: Callable[..., Any],
) -> bool:
    """`fri_verify` for a proof of the right shapes, and values that are `scalars`."""
    sent, betas = iter(zip(proof.commitments, proof.layer_witnesses, strict=True)), []
    for layer in layers:
        if layer.is_committed:
            cap, witness = next(sent)
            challenger, works = challenger.observe(cap).check_witness(scheme.layer_bits, witness)
            if not works:
                return False
        challenger, beta = challenger.draw()
        betas.append(scalars(beta))
    challenger = observe_end(challenger, proof.final, layers, scheme)
    challenger, works = challenger.check_witness(scheme.query_bits, proof.witness)
    n, rows = layers[0].length, scheme.rows_per_leaf
    leaves = np.array(challenger.draw_indices(n // rows, scheme.queries)[1])
    if not works or (known := values_at(leaves.copy())) is None:
        return False

    places, offset, base = leaves * rows, scheme.fri_offset, scheme.base
    trees = iter(zip(proof.commitments, proof.openings, strict=True))
    for (length, arity, is_committed), beta in zip(layers, betas, strict=True):
        places, own = np.divmod(places, arity)
        if is_committed:
            cap, opening = next(trees)
            others = scalars(opening.values).tolist()
            known = [[*x[:k], y, *x[k:]] for x, k, (y,) in zip(others, own, known, strict=True)]
            words = np.array([[x.coordinates for x in leaf] for leaf in known], base.dtype)
            if not opens(cap, length // arity, places, words, opening, scheme):
                return False
        known = [
            [_folded(leaf, place * arity, length, offset, beta, scheme.fold_factor)]
            for leaf, place in zip(known, places.tolist(), strict=True)
        ]
        offset = pow(offset, arity, base.p)
    final, length = scalars(proof.final), scheme.blowup * scheme.final_length
    points = (point_at(place, length, offset, base) for place in places.tolist())
    return all(horner(final, x) == y for x, (y,) in zip(points, known, strict=True))


def _folded(
    values: Sequence[Scalar], first: int, length: int, offset: int, beta: Scalar, factor: int
) -> Scalar:
    """A leaf, whose first value has this place in a layer of this length."""
    base = beta.field.base
    while len(values) > 1:
        pairs = (
            (values[k], values[k + 1], point_at(first + k, length, offset, base))
            for k in range(0, len(values), 2)
        )
        values = [(a + b + (a - b) * pow(x, -1, base.p) * beta) * factor for a, b, x in pairs]
        first, length, offset, beta = first // 2, length // 2, offset**2 % base.p, beta * beta
    return values[0]
