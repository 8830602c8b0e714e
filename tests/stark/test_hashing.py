"""Keccak, Merkle trees and the transcript."""

import dataclasses

import jax
import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import Ext3, Goldilocks, Transcript
from jaxalg.stark._hash import keccak_gpu
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.oracles import P
from tests.stark.checks import awkward, values
from tests.tiers import plain, smoke

BACKENDS = "portable", "serial", "gpu"


@pytest.fixture(autouse=True)
def one_round_at_a_time(request, monkeypatch):
    if not request.node.get_closest_marker("gpu"):  # a CPU takes long to compile more
        monkeypatch.setattr(keccak_gpu, "UNROLL", 1)


def digests(x):
    return [bytes(row) for row in np.asarray(x).reshape(-1, 32)]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "shape", [(0,), (0, 5), (2, 3, 135), plain((2, 136)), smoke((3, 409)), (2049, 1)]
)
def test_keccak(shape, rng, backend):
    messages = rng.integers(0, 256, shape, np.uint8)
    result = stark.keccak256(messages)
    assert (result.shape, result.dtype) == ((*shape[:-1], 32), np.uint8)
    assert digests(result) == [oracles.keccak256(messages[i]) for i in np.ndindex(shape[:-1])]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("shape", "rows_per_leaf", "extension", "bit_reversed"),
    [
        ((1,), 1, False, False),
        ((0, 2), 1, False, False),
        ((17, 4), 1, False, False),  # a full block, and so another for the padding
        smoke((2, 4, 128), 2, False, False),  # a block with room for just the padding
        plain((7, 8), 2, True, True),
    ],
)
def test_trees(shape, rows_per_leaf, extension, bit_reversed, rng, backend):
    words = awkward(rng, *shape, 3 if extension else 1)
    columns = Ext3(words) if extension else Goldilocks(words[..., 0])
    columns = stark.bit_reverse(columns) if bit_reversed else columns
    tree = stark.commit(columns, rows_per_leaf, bit_reversed=bit_reversed)
    rows = [row.ravel().tolist() for row in np.moveaxis(words, -2, 0)]
    nodes = oracles.merkle_nodes(rows, rows_per_leaf)
    assert digests(tree.nodes) == nodes
    assert digests(tree.root) == nodes[:1]
    if backend == "serial":
        return
    leaves = np.arange(len(rows) // rows_per_leaf)
    opening = tree.open(columns, leaves)
    places = oracles.bit_reversed(range(len(rows)))
    assert stark.leaf_rows(leaves, len(rows), rows_per_leaf).ravel().tolist() == places
    assert opening.values.to_numpy().ravel().tolist() == [x % P for i in places for x in rows[i]]
    leaf = {"rows_per_leaf": rows_per_leaf, "columns": columns.size // len(rows)}
    assert stark.verify(nodes[0], leaves, opening, len(rows), **leaf, field=type(columns)).all()


def test_every_change_to_an_opening_is_refused(rng):
    columns = Goldilocks(awkward(rng, 3, 16))
    tree, leaves = stark.commit(columns), np.array([[5, 0, 7], [2, 2, 6]])
    good = tree.open(columns, leaves)
    only_first = np.arange(6).reshape(2, 3) == 0

    def refused(root=tree.root, leaves=leaves, opening=good):
        leaf = {"rows_per_leaf": 2, "columns": 3, "field": Goldilocks}
        return ~np.asarray(stark.verify(root, leaves, opening, 16, **leaf))

    assert not refused().any()
    assert refused(root=tree.root.at[31].add(1)).all()
    for other in 4, 5 + 8, 5 - 8, 5 + 2**32, 5 + 2**64:
        assert (refused(leaves=[[other, 0, 7], [2, 2, 6]]) == only_first).all()
    for level in range(3):
        changed = good._replace(path=good.path.at[0, 0, level, 9].add(1))
        assert (refused(opening=changed) == only_first).all()
    for bump in np.eye(6, 36, dtype=int).reshape(6, 2, 3, 2, 3):
        assert (refused(opening=good._replace(values=good.values + bump)) == only_first).all()


def test_a_node_does_not_pass_as_a_leaf(rng):
    columns = Goldilocks(awkward(rng, 4, 8))
    tree = stark.commit(columns)
    children = Goldilocks(np.asarray(tree.nodes[3:5]).view(">u8").astype(np.uint64))
    forged = stark.Opening(children, tree.open(columns, 0).path[1:])
    leaf = {"rows_per_leaf": 2, "columns": 4, "field": Goldilocks}
    assert stark.verify(tree.root, 0, forged, rows=4, **leaf)  # so the verifier must say the size
    with pytest.raises(ValueError, match="for 8 rows"):
        stark.verify(tree.root, 0, forged, rows=8, **leaf)

    with pytest.raises(ValueError, match="rows_per_leaf=1, but the opening has 2"):
        stark.verify(tree.root, 0, forged, rows=4, **leaf | {"rows_per_leaf": 1})
    with pytest.raises(ValueError, match="columns=3, but the opening has 4"):
        stark.verify(tree.root, 0, forged, rows=4, **leaf | {"columns": 3})
    for name in leaf:
        with pytest.raises(TypeError, match=name):
            stark.verify(tree.root, 0, forged, rows=4, **{k: leaf[k] for k in leaf.keys() - {name}})
        with pytest.raises(TypeError, match=name):
            stark.verify(tree.root, 0, forged, rows=4, **leaf | {name: None})


def test_the_same_bytes_do_not_pass_in_another_field(rng):
    columns = Goldilocks(awkward(rng, 3, 16))
    tree = stark.commit(columns)
    (values, path), sizes = tree.open(columns, 0), {"rows_per_leaf": 2, "columns": 1}
    for cubic in (2, 0), (1, 1):
        forged = stark.Opening(Ext3(values.to_jax()[:, None], cubic), path)
        assert stark.verify(tree.root, 0, forged, 16, **sizes, field=forged.values)
        with pytest.raises(ValueError, match="field=Goldilocks"):
            stark.verify(tree.root, 0, forged, 16, **sizes, field=Goldilocks)
    with pytest.raises(ValueError, match=r"2 \+ 0 w, but the opening has Ext3 .* = 1 \+ 1 w"):
        stark.verify(tree.root, 0, forged, 16, **sizes, field=Ext3)


@pytest.mark.exhaustive
def test_transcript_under_scan(rng, backend):
    """Pieces of 68 bytes after a seed of 136 end inside blocks and on their edges."""
    seed, pieces = rng.bytes(136), rng.integers(0, 256, (5, 68), np.uint8)

    def step(transcript, piece):
        transcript = transcript.append(piece)
        return transcript, transcript.squeeze()[1]

    _, squeezes = jax.lax.scan(step, Transcript(seed), pieces)
    assert digests(squeezes) == [
        oracles.keccak256(seed + pieces[: k + 1].tobytes())[::-1] for k in range(5)
    ]


def test_both_transcripts_hash_alike(rng):
    """A challenger under lambda_vm's rules gives the words of a squeeze, each as big-endian."""
    message = rng.bytes(8 * 40)
    _, digest = Transcript(message[:13]).append(message[13:]).squeeze()
    _, words = stark.Challenger(stark.LambdaVM()).observe(message).draw_indices(2**32, 4)
    assert words.tolist() == (np.asarray(digest).view(">u8") % 2**32).tolist()


def test_challenges(rng):
    table = Ext3(awkward(rng, 2, 9, 3))
    transcript = Transcript(b"abc").append(b"").append(table)
    seed = oracles.keccak256(b"abc" + table.to_numpy().astype(">u8").tobytes())[::-1]
    hashes = (oracles.keccak256(seed + i.to_bytes(8, "little")) for i in range(6))
    expected = np.array([int.from_bytes(h[:16], "little") % P for h in hashes], np.uint64)
    after, drawn = transcript.draw(6)
    assert values(drawn) == expected.tolist()
    assert bytes(after.squeeze()[1]) == oracles.keccak256(seed)[::-1]
    _, z = transcript.draw_ext3(2, cubic=(1, 1))
    assert (values(z), z.cubic) == (expected.reshape(2, 3).tolist(), (1, 1))
    assert transcript.draw_indices(2**32, 6)[1].tolist() == (expected % 2**32).tolist()


@pytest.mark.gpu
def test_large_trees_agree_with_the_cpu(rng):
    assert_backends_identical(stark.commit, Ext3(awkward(rng, 2, 2**21, 3)))
    assert_backends_identical(stark.keccak256, rng.integers(0, 256, (5000, 300), np.uint8))


@pytest.mark.exhaustive
@pytest.mark.parametrize(("rows_per_leaf", "rows", "cap"), [(4, 64, 2), (1, 2048, 1), (8, 16, 4)])
def test_several_tables_with_a_cap(rows_per_leaf, rows, cap, rng, backend):
    words = awkward(rng, 5, rows) % P
    tables = Goldilocks(words[:2]), Ext3(words[2:].T)
    tree = stark.commit(tables, rows_per_leaf, byte_order="little", cap=cap)
    in_order = np.array(oracles.bit_reversed(words.T.tolist()), "<u8")
    levels = [[oracles.keccak256(x.tobytes()) for x in in_order.reshape(-1, 5 * rows_per_leaf)]]
    while len(level := levels[-1]) > cap:
        levels.append(
            [oracles.keccak256(a + b) for a, b in zip(level[::2], level[1::2], strict=True)]
        )
    assert digests(tree.cap) == levels[-1]
    if backend == "serial":
        return

    leaves = np.array([9, 3, 2, 9, 15, 4]) % len(levels[0])
    whole, pruned = tree.open(tables, leaves), tree.open(tables, leaves, pruned=True)
    covered = [set(leaves >> k) for k in range(len(levels) - 1)]
    needed = [
        levels[k][i ^ 1] for k, own in enumerate(covered) for i in sorted(own) if i ^ 1 not in own
    ]
    assert digests(pruned.siblings[: pruned.count]) == needed
    assert (
        values(whole.values[0][0].T)
        == words[:2, stark.leaf_rows(leaves[0], rows, rows_per_leaf)].tolist()
    )

    def holds(opening, leaves=leaves):
        stated = {"rows_per_leaf": rows_per_leaf, "columns": (2, 1), "field": (Goldilocks, Ext3)}
        return stark.verify(tree.cap, leaves, opening, rows, byte_order="little", **stated).tolist()

    assert holds(whole) == holds(pruned) == [True] * 6
    assert (
        holds(whole, leaves + len(levels[0]))
        == holds(pruned, leaves + len(levels[0]))
        == [False] * 6
    )
    twice = pruned.values[0].at[3, 0, 0].add(1), pruned.values[1]  # one of two equal leaves
    for changes in {"values": twice}, {"count": pruned.count + 1}:
        assert not any(holds(dataclasses.replace(pruned, **changes)))


@pytest.mark.exhaustive
def test_empty_host_input_under_shard_map():
    def drawn(x):
        return Transcript().append(Goldilocks([])).append(x).draw(1)[1]

    x, spec = Goldilocks([7] * 4), jax.sharding.PartitionSpec("x")
    mesh = jax.sharding.Mesh(jax.devices("cpu"), "x")
    found = jax.jit(jax.shard_map(drawn, mesh=mesh, in_specs=spec, out_specs=spec))(x)
    assert values(found) == values(drawn(x[:1])) * 4
