"""Arrays over Goldilocks and its cubic extensions. `arithmetic` works on their bare planes."""

from jaxalg.stark._field.array import FieldArray, cubic_of, planes_of, require_field
from jaxalg.stark._field.fields import Ext3, Goldilocks, as_field, from_planes, wrap_base
from jaxalg.stark._field.join import concatenate, stack

__all__ = [
    "Ext3",
    "FieldArray",
    "Goldilocks",
    "as_field",
    "concatenate",
    "cubic_of",
    "from_planes",
    "planes_of",
    "require_field",
    "stack",
    "wrap_base",
]
