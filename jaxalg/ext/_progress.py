"""The bar of a long run."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")

LONG_RUN = 5.0  # seconds


def with_bar(steps: Sequence[T], title: str, unit: str, wanted: bool) -> Iterable[T]:
    from tqdm import tqdm

    return tqdm(
        steps, title, unit=unit, disable=not wanted, delay=LONG_RUN, mininterval=1, leave=False
    )
