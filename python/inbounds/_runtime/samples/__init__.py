"""Which sample a value came from. Notes are taken on every batch, and searched only after a failure."""

from .attribution import attribute
from .batches import Tracker

__all__ = ["Tracker", "attribute"]
