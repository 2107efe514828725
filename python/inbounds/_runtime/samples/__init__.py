"""Which sample a value came from. Notes are taken on every batch, and searched only after a failure."""

from .batches import Tracker
from .identity import identify
from .tracing import Trace, trace

__all__ = ["Trace", "Tracker", "identify", "trace"]
