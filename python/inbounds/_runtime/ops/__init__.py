"""What each risky op requires of its arguments, by PyTorch's own rules.

A rule takes the op's arguments in ATen's order, changes nothing, and returns the first violation. One that meets a
call it does not understand may raise: the op then goes ahead unchecked, and PyTorch reports the bad call itself.
"""

# Importing a family of ops registers its rules.
from . import counts, embeddings, indexing, losses, sampling  # noqa: F401
from .bounds import Violation
from .registry import ATEN, COMPOSITE, LEGACY, Op, with_in_place_forms
from .subscripts import GET_ITEM, SET_ITEM

__all__ = ["ATEN", "COMPOSITE", "GET_ITEM", "LEGACY", "SET_ITEM", "Op", "Violation", "with_in_place_forms"]
