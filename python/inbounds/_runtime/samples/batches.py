"""Follows every DataLoader, and keeps its recent batches with the notes on their samples."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor
from torch.utils import data
from torch.utils.data._utils import fetch, pin_memory

from ..patch import Function, patch
from ..swallowed import swallow
from . import lookups
from .fields import leaves
from .notes import Envelope, Notes, NotingCollate, collect, leave

# Wrappers that prefetch or regroup run ahead of the model, so the latest batch is not always the current one.
KEPT_BATCHES = 32
KEPT_BYTES_PER_BATCH = 4 << 20
LARGEST_KEPT_FLOATS = 1 << 16


@dataclass
class Batch:
    step: int
    """Counted for each loader, so that validation does not add to training's."""
    notes: Notes
    fields: dict[str, Tensor]
    is_ahead: bool
    """Whether it is known to be prefetched, and not yet with the model."""


class Tracker:
    def __init__(self) -> None:
        self.recent: deque[Batch] = deque(maxlen=KEPT_BATCHES)
        self._steps: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._traced: set[type] = set()
        self._undo: ExitStack | None = None
        """Set while the tracker is installed."""

    def install(self, undo: ExitStack) -> None:
        self._undo = undo
        undo.callback(self._stop)

        lookups.listen_for_files()
        patch(undo, fetch._MapDatasetFetcher, "fetch", self._noting)
        patch(undo, fetch._IterableDatasetFetcher, "fetch", self._noting)
        patch(undo, pin_memory, "pin_memory", _passing_notes_on)
        patch(undo, data.dataloader._BaseDataLoaderIter, "__next__", self._keeping)

    def _stop(self) -> None:
        self._undo = None
        self.recent.clear()

    def _noting(self, run: Function) -> Function:
        def fetch_batch(fetcher: Any, indices: Any) -> Any:
            undo = self._undo
            if undo is None or lookups.is_fetching():
                return run(fetcher, indices)

            self._trace_datasets(fetcher, undo)
            collate = fetcher.collate_fn = NotingCollate(fetcher, indices)
            lookups.begin_fetch()
            try:
                batch = run(fetcher, indices)
            finally:
                lookups.end_fetch()
                fetcher.collate_fn = collate.original

            try:
                return _send(batch, collate.notes(batch), _calling_module())
            except Exception as error:
                swallow(error, "send the notes on a batch")
                return batch

        return fetch_batch

    def _trace_datasets(self, fetcher: Any, undo: ExitStack) -> None:
        try:
            for dataset in lookups.datasets_of(fetcher):
                while isinstance(dataset, data.Subset):
                    dataset = dataset.dataset

                if type(dataset) not in self._traced and isinstance(dataset, data.Dataset):
                    self._traced.add(type(dataset))
                    patch(undo, type(dataset), "__getitem__", lookups.traced)
        except Exception as error:
            swallow(error, "trace a dataset")

    def _keeping(self, run: Function) -> Function:
        def next_batch(iterator: Any) -> Any:
            # Whatever was prefetched last goes to the model now.
            if self.recent:
                self.recent[-1].is_ahead = False

            batch = run(iterator)
            try:
                step = self._count(iterator._index_sampler)
                self._keep(batch, step, is_ahead=_calling_module() == "accelerate.data_loader")
            except Exception as error:
                swallow(error, "keep a batch")
            return batch

        return next_batch

    def _count(self, sampler: Any) -> int:
        """The sampler stands for its loader. A plain list cannot, so loaders that have one share a count."""
        key = sampler if isinstance(sampler, Hashable) and hasattr(sampler, "__weakref__") else self
        step = self._steps[key] = self._steps.get(key, -1) + 1
        return step

    def _keep(self, batch: Any, step: int, *, is_ahead: bool) -> None:
        notes = collect(batch) or Notes([], {}, in_order=False)
        fields = {path: leaf for path, leaf in leaves(batch) if isinstance(leaf, Tensor) and leaf.device.type == "cpu"}

        # Under a prefetcher the model is one batch behind, so the latest two are kept whole.
        if len(self.recent) > 1:
            self.recent[-2].fields = _copies(self.recent[-2].fields)
        self.recent.append(Batch(step, notes, fields, is_ahead))


def _calling_module() -> str | None:
    """The module that called the function that calls this."""
    return sys._getframe(2).f_globals.get("__name__")


def _send(batch: Any, notes: Notes | None, receiver: str | None) -> Any:
    if notes is None:
        return batch

    # Only PyTorch's own worker loop is known to do nothing with a batch but pickle it.
    if receiver == "torch.utils.data._utils.worker":
        return Envelope(batch, notes)
    return leave(batch, notes)


def _passing_notes_on(run: Function) -> Function:
    def pin(batch: Any, *args: Any, **kwargs: Any) -> Any:
        pinned = run(batch, *args, **kwargs)
        notes = collect(batch)
        return pinned if notes is None else leave(pinned, notes)

    return pin


def _copies(fields: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies of the smallest fields. The originals would each hold a file descriptor for their shared memory."""
    room = KEPT_BYTES_PER_BATCH
    copies = {}
    for path, tensor in sorted(fields.items(), key=lambda item: item[1].numel()):
        room -= tensor.numel() * tensor.element_size()
        is_large_input = tensor.is_floating_point() and tensor.numel() > LARGEST_KEPT_FLOATS
        if room >= 0 and not is_large_input:
            copies[path] = tensor.detach().clone()

    return copies
