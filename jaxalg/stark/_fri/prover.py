"""The prover of FRI: it commits to the layers, grinds, and answers the queries."""

import dataclasses
import functools
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import eager, jit
from jaxalg._types import Array, Integer
from jaxalg._values import Record, restore_wide
from jaxalg.stark._commit.pruning import PrunedOpening, needed_nodes
from jaxalg.stark._field import FieldArray, from_planes, in_field, planes_of, wrap_base
from jaxalg.stark._fri.layers import commit_layers, open_layers, plan_for
from jaxalg.stark._poly.domain import Coset, bit_reverse, length_of
from jaxalg.stark._poly.ntt import intt
from jaxalg.stark._protocol.challenger import Challenger, scheme_for
from jaxalg.stark._protocol.protocol import AnyProtocol
from jaxalg.stark._protocol.scheme import Layer, Scheme
from jaxalg.stark._types import AnyFieldArray, FieldLike


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class FriProof(Record):
    """What `fri_prove` sends.

    Attributes:
        commitments: the cap of each committed layer, as uint8 of shape (cap, 32).
        layer_witnesses: the proof of work for each, in the base field.
        final: the coefficients of the last layer, lowest first.
        witness: the proof of work for the queries.
        openings: for each committed layer, a `PrunedOpening` whose values have shape
            (queries, arity - 1). They leave out the one that the layer before gives.

    Examples:
        >>> from jaxalg.stark import Plonky3, domain
        >>> protocol = Plonky3(queries=4, query_bits=0)
        >>> _, proof, _ = fri_prove(domain(8, 7) ** 3, Challenger(protocol), protocol)
        >>> len(proof.commitments), proof.final.shape
        (2, (1,))
    """

    commitments: tuple[Array, ...]
    layer_witnesses: AnyFieldArray
    final: AnyFieldArray
    witness: FieldLike
    openings: tuple[PrunedOpening, ...]

    __setstate__ = restore_wide


def fri_prove(
    values: FieldArray, challenger: Challenger, protocol: AnyProtocol, *, bit_reversed: bool = False
) -> tuple[Challenger, FriProof, jax.Array]:
    """Prove that some values are those of a polynomial of degree under their number / blowup.

    The challenger must have observed what binds the values, such as the caps of the tables that
    they are computed from.

    Args:
        values: shape (n,), on the protocol's coset. Its offset is the field's generator for
            `Plonky3`, and 3 for `LambdaVM`.
        challenger: of the same protocol.
        protocol: gives the blowup, the folds, the caps, the grinding and the queries.
        bit_reversed: whether the values are in that order.

    Returns:
        The challenger afterwards, the proof, and the leaves at which the tables must be opened. A
        leaf has one row for `Plonky3`, and two for `LambdaVM`.

    Raises:
        ValueError: if n is no power of two above blowup * final_length, or the fields differ.

    Examples:
        >>> from jaxalg.stark import Plonky3, domain
        >>> protocol = Plonky3(queries=4, query_bits=0)
        >>> _, _, leaves = fri_prove(domain(8, 7) ** 3, Challenger(protocol), protocol)
        >>> leaves.shape
        (4,)

    References:
        E. Ben-Sasson, I. Bentov, Y. Horesh and M. Riabzev, Fast Reed-Solomon interactive oracle
        proofs of proximity, ICALP 2018.
    """
    scheme = scheme_for(challenger, protocol)
    scheme.layers(length := length_of("values", values))  # refuses one that does not fit
    if values.ndim != 1:
        raise ValueError(f"values must have one axis, not shape {values.shape}: use vmap")
    values = in_field(values if bit_reversed else bit_reverse(values), scheme.challenges)
    return prove_layers({length: jnp.stack(planes_of(values))}, challenger, scheme)[:3]


def prove_layers(
    inputs: Mapping[int, jax.Array], challenger: Challenger, scheme: Scheme
) -> tuple[Challenger, FriProof, jax.Array, jax.Array]:
    """For each length, coordinates that start with its input. Also gives `needed_nodes`."""
    layers, length, field = scheme.layers(*inputs), max(inputs), scheme.challenges
    capacity = inputs[length].shape[1]
    plan, lower = plan_for(layers, capacity, scheme), _lower_inputs(inputs)
    challenger, made, last = commit_layers(inputs[length], lower, challenger, plan, scheme)
    inverse_offset = pow(scheme.fri_offset, -(length // len(last[0])), field.base.p)
    factors = Coset(scheme.final_length, 1, inverse_offset, field.base).table()
    final = _final(from_planes(last, field), factors)
    challenger, witness = observe_end(challenger, final, layers, scheme).grind(scheme.query_bits)
    count = length // scheme.rows_per_leaf
    challenger, leaves = challenger.draw_indices(count, scheme.queries)
    needed = _needed(leaves, count, capacity.bit_length() - 1, scheme.cap)
    answers = open_layers(made, plan, leaves, needed, scheme)
    caps, witnesses, (others, siblings, counts) = fetched((made.caps, made.witnesses, answers))

    def opening(k: int, layer: Layer) -> PrunedOpening:
        values = from_planes(tuple(others[k, :, :, : layer.arity - 1]), field)
        room = scheme.queries * scheme.depth(layer.length // layer.arity)
        return PrunedOpening(values, siblings[k, :room], counts[k, ...])

    own = {k: layer for k, layer in enumerate(layers) if layer.is_committed}
    commitments = tuple(caps[k, : layer.length // layer.arity] for k, layer in own.items())
    witnesses = wrap_base(witnesses[len(layers) - len(own) : len(layers)], field.base)
    openings = tuple(map(opening, own, own.values()))
    return challenger, FriProof(commitments, witnesses, final, witness, openings), leaves, needed


def _lower_inputs(inputs: Mapping[int, jax.Array]) -> jax.Array | None:
    """As `commit_layers` takes them."""
    *lengths, longest = sorted(inputs)

    def placed(xp: ModuleType, *arrays: Any) -> Any:
        ends = [*lengths[1:], inputs[longest].shape[1]]
        pieces = [xp.zeros_like(arrays[0], shape=(len(arrays[0]), lengths[0]))]
        for x, length, end in zip(arrays, lengths, ends, strict=True):
            pieces.append(xp.pad(x[:, :length], [(0, 0), (0, end - 2 * length)]))
        return xp.concatenate(pieces, axis=1)

    return eager.computed(placed, *(inputs[x] for x in lengths)) if lengths else None


def observe_end(
    challenger: Challenger, final: FieldArray, layers: list[Layer], scheme: Scheme
) -> Challenger:
    return functools.reduce(Challenger.observe, [final, *scheme.after_final(layers)], challenger)


def fetched(arrays: Any) -> Any:
    """Outside `jit`, on the host, where cutting them to size compiles nothing."""
    return jax.device_get(arrays) if eager.is_small() else arrays


@jit()
def _final(last: FieldArray, factors: Any) -> FieldArray:
    return intt(last, bit_reversed=True)[: len(factors)] * wrap_base(factors, last._field.base)


@jit("depth", "cap")
def _needed(leaves: jax.Array, count: Integer, depth: int, cap: int) -> jax.Array:
    return needed_nodes(jnp.sort(count + leaves).astype(jnp.int32), depth, cap)[0]
