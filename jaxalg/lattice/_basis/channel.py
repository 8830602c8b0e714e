"""Complex channels as real lattices."""

from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._checks import as_array
from jaxalg._types import Array, ArrayLike


def from_complex(channel: ArrayLike, received: ArrayLike) -> tuple[Array, Array]:
    """The real basis and target of a complex system `received = channel @ sent + noise`.

    The coefficients of the basis are the real parts of `sent`, and then its imaginary parts.

    Args:
        channel: shape (..., r, t), with a row for each receiving antenna.
        received: shape (..., r).

    Returns:
        The basis of shape (..., 2t, 2r), whose rows are the channel's columns, and the target of
        shape (..., 2r). They are NumPy's arrays if both arguments are on the host.

    Raises:
        ValueError: if the shapes do not fit.
        TypeError: if the entries are not numbers.

    Examples:
        >>> basis, target = from_complex([[2 + 1j]], [(2 + 1j) * (3 - 1j)])
        >>> basis.tolist(), target.tolist()
        ([[2.0, 1.0], [-1.0, 2.0]], [7.0, 1.0])
    """
    channel, received = as_array(channel), as_array(received)
    if not all(jnp.issubdtype(x.dtype, jnp.number) for x in (channel, received)):
        raise TypeError(f"give numbers, not {channel.dtype} and {received.dtype}")
    if channel.ndim < 2 or received.shape[-1:] != channel.shape[-2:-1]:
        raise ValueError(
            "channel must have shape (..., r, t) and received (..., r), "
            f"not {channel.shape} and {received.shape}"
        )
    if isinstance(channel, np.ndarray) and isinstance(received, np.ndarray):
        return _real_form(channel, received, np)
    return _on_device(channel, received)


@jit()
def _on_device(channel: ArrayLike, received: ArrayLike) -> tuple[jax.Array, jax.Array]:
    return _real_form(channel, received, jnp)


def _real_form(channel: ArrayLike, received: ArrayLike, xp: ModuleType) -> tuple[Array, Array]:
    def parts(real: Array, imaginary: Array) -> Array:
        return xp.concatenate([real, imaginary], axis=-1)

    columns = xp.swapaxes(channel, -1, -2)
    rows = parts(columns.real, columns.imag), parts(-columns.imag, columns.real)
    return xp.concatenate(rows, axis=-2), parts(received.real, received.imag)
