"""Puts a name to each bad sample: the user's own row, file and line, for as many as there is time for."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from ...ops import Violation
from ...record import Attribution, Sample
from ...samples import Tracker, identify, trace
from ...samples.attribution import EVIDENCE, find_clue
from ...samples.identity import Identity, plainly, stores_as_label
from ..data.batch import Handed
from . import passages, ragged
from .blame import Culprit

SECONDS_OF_NAMING = 10.0
MOST_SEARCHES_IN_A_STEP = 32

_REASONS = {
    **EVIDENCE,
    "content": "certain: the bad value comes from its {field}",
    "length": "likely: it is longer than the table",
    "row": "likely: the bad element is in its row",
}


class Naming:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._seconds = 0.0

    def records(self, culprit: Culprit, violation: Violation) -> list[tuple[Attribution, float | None]]:
        """The user's records behind one sample, at least one, each with its bad value."""
        began = time.monotonic()
        if culprit.batch is None or self._seconds > SECONDS_OF_NAMING:
            who = plainly(culprit.origin)
        else:
            value = culprit.value if culprit.evidence in ("content", "value") else None
            who = identify(culprit.origin, culprit.batch.dataset, value, culprit.field)

        found: list[tuple[Identity, float | None]] = [*passages.behind(who, violation)] or [(who, culprit.value)]
        self._seconds += time.monotonic() - began
        return [(_attribution(each, culprit), value) for each, value in found]

    def is_stored(self, culprit: Culprit) -> bool | None:
        """Whether the sample's own labels hold the bad value, if that can be told in time."""
        if culprit.batch is None or culprit.value is None or self._seconds > SECONDS_OF_NAMING:
            return None

        began = time.monotonic()
        is_stored = stores_as_label(culprit.origin, culprit.batch.dataset, culprit.value, culprit.field)
        self._seconds += time.monotonic() - began
        return is_stored

    def in_batches(self, violation: Violation, wrong: Tensor, latest: Handed) -> Iterator[Culprit]:
        """Where no tag leads back, as when Python made the index, the guard's search by content may."""
        batches = self._tracker.batches()
        for each in self._bad_elements(violation, wrong):
            clue = find_clue(each, batches) if batches else None
            if clue is None or clue.evidence == "guess" or clue.is_padding:
                continue
            if clue.batch.dataset() is None or clue.batch.dataset() is latest.dataset:
                yield Culprit(clue.origin, latest, clue.evidence, clue.field, each.value)

    def in_variables(self, violation: Violation, wrong: Tensor) -> Iterator[tuple[Attribution, float | None]]:
        """The rows of the script's own arrays and lists that a batch was made of."""
        for each in self._bad_elements(violation, wrong):
            attribution = trace(each, []).attribution
            # An array that merely holds the value may be an earlier batch.
            sample = attribution.sample
            if sample is not None and (sample.evidence == "content" or (sample.file and not self._tracker.recent)):
                yield attribution, each.value
            else:
                yield from ((found, each.value) for found in _in_sequences(each))

    def _bad_elements(self, violation: Violation, wrong: Tensor) -> Iterator[Violation]:
        """The time that the caller spends on each counts too."""
        flat = violation.tensor.reshape(-1)
        for position in wrong.reshape(-1).nonzero().reshape(-1)[:MOST_SEARCHES_IN_A_STEP].tolist():
            if self._seconds > SECONDS_OF_NAMING:
                return

            began = time.monotonic()
            yield replace(violation, position=position, value=flat[position].item())
            self._seconds += time.monotonic() - began


def _attribution(who: Identity, culprit: Culprit) -> Attribution:
    reason = _REASONS[culprit.evidence].format(field=culprit.field or "data")
    return Attribution(who.sample(culprit.evidence), f"{who.place} ({reason})", stored=who.stored)


def _in_sequences(violation: Violation) -> list[Attribution]:
    tensor = violation.tensor
    if tensor.dim() != 2 or violation.position is None or violation.counts_up:
        return []

    row, column = divmod(violation.position, tensor.shape[1])
    for sequences in ragged.in_variables():
        names = {key: f"{sequences.name}[{key}]" for key in sequences.matching(tensor[row].tolist(), column)}
        if names:
            reason = "likely: it holds this value among the same neighbours"
            return [
                Attribution(Sample(key, None, "value", None, name), f"{name} ({reason})") for key, name in names.items()
            ]
    return []
