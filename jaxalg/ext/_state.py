"""What a resolution consists of."""

from typing import NamedTuple

from jaxalg.ext._engine import FreeMap, Profile
from jaxalg.ext._modules.module import Module


class State(NamedTuple):
    """`d[s]` is known through the stem `reach[s]`, and these never rise with s."""

    module: Module
    max_profile: Profile
    d: list[FreeMap]
    reach: list[int]
