"""The sizes of a table, as far as a proof shows them."""

import enum
from typing import NamedTuple


class Round(enum.IntEnum):
    """Columns that all tables commit to in one tree."""

    MAIN = 0
    FIXED = 1
    EXTRA = 2  # the second round
    PARTS = 3  # of the quotients


class Shape(NamedTuple):
    rows: int
    columns: int
    extra: int  # columns over the extension
    parts: int
    fixed: int = 0
    opens_next: bool = True
    opens_next_fixed: bool = False
