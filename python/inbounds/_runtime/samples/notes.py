"""The notes on a batch's samples, and their way from where it is collated to where it is used.

A worker sends them along with the batch, in an envelope that opens itself when it is unpickled. User code never sees
one, even if the guard is gone by then.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor
from torch.utils.data._utils.collate import default_collate

from ..swallowed import swallow
from . import lookups
from .fields import VISITS_PER_SAMPLE, leaves
from .origin import Numbered, Origin

# Batches that are fetched and never delivered would otherwise leave their notes for good.
MOST_IN_TRANSIT = 512


class Notes(NamedTuple):
    origins: Sequence[Origin]
    owners: dict[str, int]
    """For each tensor that collation passed on as it was, the position of its sample."""
    in_order: bool
    """Whether collation is known to keep the order of the samples."""


NO_NOTES = Notes([], {}, in_order=False)


class NotingCollate:
    """Stands in for the collate function in one fetch. Collation may change the samples, so they are noted first."""

    def __init__(self, fetcher: Any, indices: Any) -> None:
        self.original = fetcher.collate_fn
        self._fetcher = fetcher
        self._indices = indices
        self._in_order = self.original is default_collate
        self._origins: Sequence[Origin] | None = None
        self._tensors: dict[int, tuple[int, Tensor]] = {}
        """By id, the position of each tensor's sample. Holding the tensor keeps its id from being used again."""

    def __call__(self, samples: Any) -> Any:
        try:
            self._note(samples if self._fetcher.auto_collation else [samples])
        except Exception as error:
            swallow(error, "describe the samples")
        return self.original(samples)

    def _note(self, samples: Any) -> None:
        # A generator can be read only once.
        if not isinstance(samples, (list, tuple)):
            return

        origins = lookups.origins(self._fetcher, self._indices, samples)

        # The default stacks fields of one length in order, so its rows need no description.
        needs_description = bool(samples) and (not self._in_order or len(samples) == 1)
        self._origins = self._described(origins, samples) if needs_description else origins

    def _described(self, origins: Sequence[Origin], samples: Sequence[Any]) -> Sequence[Origin]:
        if isinstance(origins, Numbered) and origins.note_numbers(samples):
            return origins

        origins = list(origins)
        for position, sample in enumerate(samples):
            fields = list(leaves(sample, VISITS_PER_SAMPLE))
            origins[position].measure(fields)
            self._tensors.update({id(leaf): (position, leaf) for _, leaf in fields if isinstance(leaf, Tensor)})
        return origins

    def notes(self, batch: Any) -> Notes | None:
        if self._origins is None:
            return None

        owners = {}
        if self._tensors:
            for path, leaf in leaves(batch):
                if id(leaf) in self._tensors:
                    owners[path], _ = self._tensors[id(leaf)]
        return Notes(self._origins, owners, self._in_order)


_in_transit: OrderedDict[int, Notes] = OrderedDict()


def leave(batch: Any, notes: Notes) -> Any:
    """Keep the notes until the loader hands out this batch, which is returned."""
    _in_transit.pop(id(batch), None)
    _in_transit[id(batch)] = notes

    if len(_in_transit) > MOST_IN_TRANSIT:
        _in_transit.popitem(last=False)
    return batch


def collect(batch: Any) -> Notes | None:
    return _in_transit.pop(id(batch), None)


class Envelope:
    def __init__(self, batch: Any, notes: Notes) -> None:
        self._contents = (batch, notes)

    def __reduce__(self) -> tuple[Any, tuple[Any, Notes]]:
        return leave, self._contents
