"""What each risky op requires of its arguments, by PyTorch's own rules.

A rule takes the op's arguments in ATen's order, changes nothing, and returns the first violation. If one raises, the op
goes ahead, and is counted as unchecked.
"""

# Importing a family of ops registers its rules.
from . import counts, embeddings, indexing, known, libraries, losses, sampling, segments, sparse  # noqa: F401
from .bounds import Violation
from .provenance import note_sorted, repeats_forward
from .registry import ATEN, COMPOSITE, LEGACY, LIBRARY, LibraryFunction, Op, with_in_place_forms
from .subscripts import GET_ITEM, SET_ITEM

__all__ = [
    "ATEN",
    "COMPOSITE",
    "GET_ITEM",
    "LEGACY",
    "LIBRARY",
    "SET_ITEM",
    "LibraryFunction",
    "Op",
    "Violation",
    "known",
    "note_sorted",
    "repeats_forward",
    "with_in_place_forms",
]
