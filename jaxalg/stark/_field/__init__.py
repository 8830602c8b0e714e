"""Arrays over prime fields and their extensions. `extension` works on their bare planes."""

from jaxalg.stark._field.array import (
    FieldArray,
    as_shape,
    base_columns,
    require_field,
)
from jaxalg.stark._field.bytes import as_bytes, from_words, is_big_endian, to_words
from jaxalg.stark._field.extension import Field, Planes
from jaxalg.stark._field.fields import (
    BabyBear,
    Ext2,
    Ext3,
    Ext4,
    Goldilocks,
    KoalaBear,
    as_field,
    base_named,
    from_planes,
    in_field,
    named_field,
    prime_field,
    wrap_base,
)
from jaxalg.stark._field.join import concatenate, roll, stack, where
from jaxalg.stark._field.operands import base_of, field_of, planes_of
from jaxalg.stark._field.ring import PrimeField
