"""Arrays over Goldilocks and its cubic extensions. `arithmetic` works on their bare planes."""

from jaxalg.stark._field.array import (
    FieldArray,
    base_columns,
    cubic_of,
    is_big_endian,
    planes_of,
    require_field,
)
from jaxalg.stark._field.fields import (
    Ext3,
    Goldilocks,
    as_bytes,
    as_field,
    as_shape,
    from_planes,
    wrap_base,
)
from jaxalg.stark._field.join import concatenate, roll, stack, where

__all__ = [
    "Ext3",
    "FieldArray",
    "Goldilocks",
    "as_bytes",
    "as_field",
    "as_shape",
    "base_columns",
    "concatenate",
    "cubic_of",
    "from_planes",
    "is_big_endian",
    "planes_of",
    "require_field",
    "roll",
    "stack",
    "where",
    "wrap_base",
]
