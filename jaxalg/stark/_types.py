"""What stands for field elements, at each distance from the user."""

from typing import Any, TypeAlias

Air: TypeAlias = Any  # a function `f(row, next_row, public)`, a `TwoRounds`, or tables
FieldLike: TypeAlias = Any  # a field array, plain integers, or the stand-ins that an AIR is given
FieldName: TypeAlias = Any  # a class such as `KoalaBear`, or any array over the field
AnyFieldArray: TypeAlias = Any  # one whose class depends on the arguments
Residue: TypeAlias = Any  # a value of a `Ring`: an array, a register, an integer or a gate
