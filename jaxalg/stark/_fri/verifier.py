"""The verifier of FRI, on the host."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxalg._backend import eager, jit
from jaxalg._checks import require_type
from jaxalg._types import Array, Integer
from jaxalg.stark._commit.pruning import PrunedOpening, leads_to_cap
from jaxalg.stark._field import (
    as_field,
    from_planes,
    in_field,
    to_words,
    wrap_base,
)
from jaxalg.stark._field.scalar import Scalars, horner, scalars
from jaxalg.stark._fri.prover import FriProof, observe_end
from jaxalg.stark._hash.sponge import Hash, digests_of
from jaxalg.stark._poly.domain import Coset, coset, power_of_two, reverse_bits
from jaxalg.stark._protocol.challenger import Challenger, scheme_for
from jaxalg.stark._protocol.protocol import AnyProtocol
from jaxalg.stark._protocol.scheme import Layer, Scheme
from jaxalg.stark._types import AnyFieldArray

DEEPEST = 30  # tree, to which siblings are padded so that all trees share a program
LEAST_WORDS = 32  # of a leaf, for the same reason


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
        return {n: scalars(in_field(values, scheme.challenges))}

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
    leaves: np.ndarray,
    rows: Mapping[int, np.ndarray],
    opening: PrunedOpening,
    scheme: Scheme,
) -> bool:
    """Whether some leaves hold these base elements, given for each level's count of nodes."""

    def digests_at(count: int) -> jax.Array:
        words = rows[count].reshape(len(leaves), -1).T
        spare = eager.room_for(len(words), LEAST_WORDS) - len(words)
        return _leaf_digests(scheme.hash, np.pad(words, [(0, spare), (0, 0)]), len(words))

    count, *lower = sorted(rows, reverse=True)
    joins = [((count // x).bit_length() - 2, digests_at(x)) for x in lower]
    siblings, cap = (
        to_words(np.pad(x, [(0, room - len(x)), (0, 0)]), scheme.base.dtype)
        for x, room in ((opening.siblings, DEEPEST * len(leaves)), (cap, scheme.cap))
    )
    path = scheme.depth(count), siblings, opening.count, cap
    return bool(leads_to_cap(scheme.hash, digests_at(count), joins, leaves, *path))


@jit("hash")
def _leaf_digests(hash: Hash, elements: Array, length: Integer) -> jax.Array:
    return digests_of(hash, hash.word(elements), length)


def points_at(places: np.ndarray, coset: Coset) -> np.ndarray:
    """Of a coset in bit-reversed order."""
    exponents, p = reverse_bits(places.astype(np.uint32), coset.size), coset.base.p
    points = [coset.offset * pow(coset.omega, k, p) % p for k in exponents.ravel().tolist()]
    return np.array(points, object).reshape(places.shape)


def holds(
    proof: FriProof,
    challenger: Challenger,
    scheme: Scheme,
    layers: list[Layer],
    inputs_at: Callable[[np.ndarray], Mapping[int, Scalars] | None],
) -> bool:
    """`fri_verify` for a proof of the right shapes, and an input for each of some lengths."""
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
    if not works or (inputs := inputs_at(leaves.copy())) is None:
        return False

    known, places, domain = inputs[n], leaves * rows, coset(n, scheme.fri_offset, scheme.base)
    trees = iter(zip(proof.commitments, proof.openings, strict=True))
    for (length, arity, is_committed), beta in zip(layers, betas, strict=True):
        places, own = np.divmod(places, arity)
        if is_committed:
            cap, opening = next(trees)
            known = _whole_leaves(known, own, scalars(opening.values))
            words = {length // arity: known.coordinates.astype(scheme.base.dtype)}
            if not opens(cap, places, words, opening, scheme):
                return False
        known = folded(known, places * arity, domain, beta, scheme.fold_factor)
        domain = domain.power(arity, length // arity)
        if domain.size in inputs:
            known += inputs[domain.size] * beta**arity
    return horner(scalars(proof.final), points_at(places, domain)) == known[:, 0]


def _whole_leaves(known: Scalars, places: np.ndarray, others: Scalars) -> Scalars:
    """With the one known value of each at its place among the others."""
    both = np.concatenate([others.coordinates, known.coordinates], axis=1)
    k, own = np.arange(both.shape[1]), places[:, None]
    order = np.where(k == own, -1, k - (k > own))
    return Scalars(np.take_along_axis(both, order[..., None], axis=1), known.field)


def folded(
    values: Scalars, first: np.ndarray, domain: Coset, beta: Scalars, factor: int
) -> Scalars:
    """Each row down to one value. It starts at its `first` place of the bit-reversed domain."""
    while (width := values.coordinates.shape[1]) > 1:
        a, b = values[:, ::2], values[:, 1::2]
        inverses = points_at(first[:, None] + range(0, width, 2), domain.power(-1, domain.size))
        values = (a + b + (a - b) * inverses * beta) * factor
        first, domain, beta = first // 2, domain.power(2, domain.size // 2), beta * beta
    return values
