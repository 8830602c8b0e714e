"""The least of many keys, while one after another changes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Warp, divide, loop
from jaxalg._bits import ceil_div
from jaxalg._types import Integer
from jaxalg.lattice._exact import lesser

Winner = tuple[jax.Array, jax.Array]  # a key and its player


def _group(lanes: int) -> int:
    """How many meet at a time."""
    return 2 * max(lanes, 2)


class Tournament(NamedTuple):
    """A warp's scratch. Each round has the winners of the groups of the round before it.

    A draw goes to the earlier player, so the size of the groups changes no result.
    """

    keys: Ref  # an array for each round
    players: Ref  # an int32 array for each round but the first

    @staticmethod
    def shapes(count: int, lanes: int) -> "Tournament":
        group, sizes = _group(lanes), [count]
        while sizes[-1] > group:
            sizes.append(ceil_div(sizes[-1], group))
        keys = [jax.ShapeDtypeStruct((ceil_div(x, group) * group,), float) for x in sizes]
        return Tournament(keys, [None, *(x.update(dtype=jnp.int32) for x in keys[1:])])

    def play(self, warp: Warp, count: jax.Array, key_of: Callable[[jax.Array], Any]) -> Winner:
        """Start afresh, with so many players."""

        def clear(keys: Any) -> None:
            def put(i: jax.Array) -> None:
                keys[i] = jnp.float64(jnp.inf)

            warp.share(keys.shape[0], put)

        def enter(player: jax.Array) -> None:
            self.keys[0][player] = key_of(player)

        def play_round(height: int) -> None:
            groups = self.keys[height].shape[0] // _group(warp.lanes)
            loop(groups, lambda group, _: self._promote(warp, height, group), None)

        for keys in self.keys:
            clear(keys)
        warp.share(count, enter)
        for height in range(len(self.keys) - 1):
            play_round(height)
        return self._winner(warp, -1, 0)

    def replay(self, warp: Warp, player: jax.Array, key: jax.Array) -> Winner:
        """Once one player has a new key."""
        self.keys[0][player], group = key, player
        warp.sync()
        for height in range(len(self.keys) - 1):
            group, _ = divide(group, _group(warp.lanes))
            self._promote(warp, height, group)
        return self._winner(warp, -1, 0)

    def _promote(self, warp: Warp, height: int, group: jax.Array) -> None:
        winner = self._winner(warp, height, group)
        self.keys[height + 1][group], self.players[height + 1][group] = winner
        warp.sync()

    def _winner(self, warp: Warp, height: int, group: Integer) -> Winner:
        def entry(k: int) -> Winner:
            i = jnp.int32(group * size + k + warp.lane)
            return keys[i], i if players is None else players[i]

        keys, players, size = self.keys[height], self.players[height], _group(warp.lanes)
        (key, player), *others = map(entry, range(0, size, warp.lanes))
        for other_key, other in others:
            key, player = lesser(key, other_key), jnp.where(other_key < key, other, player)
        return warp.least(key, player)
