"""Follows accelerate's dispatcher, where rank 0 loads every rank's samples and the others get only a slice of tensors.

Rank 0 leaves its notes in the job's key-value store, and another rank reads them only after a failure. That takes no
collective, so a rank without the guard cannot hang the others.
"""

from __future__ import annotations

import pickle
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from types import ModuleType
from typing import Any, Callable

import torch

from ..imports import when_imported
from ..patch import Function, patch
from ..swallowed import swallow
from .notes import NO_NOTES, Notes
from .origin import Origin

# The store keeps only the latest batches of the latest passes, under keys that are used in turn.
KEPT_PASSES = 8
KEPT_BATCHES = 64

Keep = Callable[[Any, Any, Callable[[], Notes]], None]


class _Pass:
    """One pass over a loader. All ranks make the same passes and fetches, so their numbers agree."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.fetches = 0
        self.padding: list[Origin] = []
        """The first samples of the pass, which complete its last batch."""
        self._local: dict[str, bytes] = {}

    def publish(self, origins: list[Origin], *, in_order: bool) -> None:
        # Plain data, since another rank may know this package by another name.
        data = pickle.dumps((self.number, self.fetches, [vars(origin) for origin in origins], in_order))
        key = self._key(self.fetches)
        self._local[key] = data

        store = _store()
        if store is not None:
            store.set(key, data)

    def notes(self, fetch: int, rows: slice) -> Notes:
        key, store = self._key(fetch), _store()
        data = self._local.get(key)
        if data is None and store is not None and store.check([key]):
            data = store.get(key)
        if data is None:
            return NO_NOTES

        number, found, origins, in_order = pickle.loads(data)
        if (number, found) != (self.number, fetch):
            return NO_NOTES
        return Notes([Origin(**origin) for origin in origins[rows]], {}, in_order)

    def _key(self, fetch: int) -> str:
        return f"inbounds/batch/{self.number % KEPT_PASSES}/{fetch % KEPT_BATCHES}"


class _Gathering(threading.local):
    parts: list[Notes] | None = None
    """While the dispatcher fetches, the notes on each batch that it joins."""


class Dispatcher:
    def __init__(self, keep: Keep) -> None:
        self._keep = keep
        self._numbers = count()
        self._passes: dict[int, _Pass] = {}
        """By the id of each loader that is being read."""
        self._gathering = _Gathering()

    def install(self, undo: ExitStack) -> None:
        def hook(accelerate: ModuleType) -> None:
            patch(undo, accelerate.DataLoaderDispatcher, "__iter__", partial(self._iterating, accelerate))
            patch(undo, accelerate.DataLoaderDispatcher, "_fetch_batches", partial(self._fetching, accelerate))

        when_imported("accelerate.data_loader", hook, undo)

    def takes(self, notes: Notes) -> bool:
        """Whether the batch of these notes goes to the dispatcher, and not to the model."""
        parts = self._gathering.parts
        if parts is not None:
            parts.append(notes)
        return parts is not None

    def _iterating(self, accelerate: ModuleType, run: Function) -> Function:
        def iterate(loader: Any) -> Iterator[Any]:
            current = self._passes[id(loader)] = _Pass(next(self._numbers))
            try:
                for fetch, batch in enumerate(run(loader), getattr(loader, "skip_batches", 0)):
                    try:
                        size, rank = accelerate.find_batch_size(batch), loader.state.process_index
                        self._keep(loader, batch, partial(current.notes, fetch, slice(rank * size, (rank + 1) * size)))
                    except Exception as error:
                        swallow(error, "keep a batch")
                    yield batch
            finally:
                if self._passes.get(id(loader)) is current:
                    del self._passes[id(loader)]

        return iterate

    def _fetching(self, accelerate: ModuleType, run: Function) -> Function:
        def fetch(loader: Any, *args: Any, **kwargs: Any) -> Any:
            current = self._passes.get(id(loader))
            if current is None:
                return run(loader, *args, **kwargs)

            parts = self._gathering.parts = []
            try:
                result = run(loader, *args, **kwargs)
            finally:
                self._gathering.parts = None

            try:
                if parts and result[0] is not None:
                    _publish(current, loader, parts, accelerate.find_batch_size(result[0]))
            except Exception as error:
                swallow(error, "send the notes on a batch")

            current.fetches += 1
            return result

        return fetch


def _publish(current: _Pass, loader: Any, parts: list[Notes], rows: int) -> None:
    ranks = loader.state.num_processes
    origins = [origin for part in parts for origin in part.origins]
    if getattr(loader, "submesh_tp", None) and not loader.split_batches:
        origins *= ranks

    # A collate function that packs or drops samples leaves no way to tell whose rows a rank got.
    if len(origins) != rows:
        return

    if not current.fetches:
        current.padding = origins[:ranks]
    current.publish(origins + current.padding, in_order=all(part.in_order for part in parts))


def _store() -> Any:
    if not torch.distributed.is_available() or not torch.distributed.is_initialized():
        return None
    return torch.distributed.distributed_c10d._get_default_store()
