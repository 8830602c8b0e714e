"""The bar of a long run, which appears only once the run is long."""

from collections.abc import Iterable
from typing import Any

LONG_RUN = 3.0  # seconds


def bar(
    title: str, unit: str, wanted: bool, steps: Iterable[object] | None = None, **span: int
) -> Any:
    """A `tqdm` over the steps, or else from `initial` to `total`."""
    from tqdm import tqdm

    style: dict[str, Any] = {"delay": LONG_RUN, "mininterval": 1, "leave": False, **span}
    return tqdm(steps, title, unit=f" {unit}", unit_scale=bool(span), disable=not wanted, **style)
