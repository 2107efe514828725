"""A script's own assert or metric may end it on a bad label. The rest of that label's loader can still be searched."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...ops import Violation
from ...samples.fields import leaves
from ...swallowed import swallow
from ..data.batch import Field
from ..data.loader import Loader
from ..tags import Form, Level, tag_of
from .histogram import Histogram
from .uses import Use


@dataclass(frozen=True)
class DirectCheck:
    """One that gets a whole field as it is, against a fixed size. A value that fails it once always does."""

    loader: Loader
    field: Hashable
    violation: Violation

    @staticmethod
    def of(violation: Violation) -> DirectCheck | None:
        tag = tag_of(violation.tensor)
        is_as_loaded = tag.level is Level.DATA and tag.form is Form.VERBATIM and not tag.chosen and not tag.built
        if not is_as_loaded or violation.noun not in ("class", "id") or violation.bound is None:
            return None

        fields = [source for source in tag.fields if isinstance(source, Field)]
        if len({(source.batch, source.name) for source in fields}) != 1:
            return None

        is_whole = violation.tensor.numel() == sum(0 if each.values is None else each.values.numel() for each in fields)
        if not is_whole or bound_follows_batch(violation):
            return None
        return DirectCheck(fields[0].batch.loader, fields[0].name, replace(violation, table=None))

    def apply(self, batch: Any, failed: list[float], histogram: Histogram) -> Iterator[tuple[Violation, Tensor]]:
        """Finds the values that have failed before. The script may replace others, such as 255, on their way."""
        first = self.violation
        for tensor in self._tensors_in(batch):
            wrong = torch.isin(tensor.long(), torch.tensor(failed, dtype=torch.long, device="cpu"))
            is_untried = Use(tensor, first.bound or 0, first.low, first.ignored).wrong() & ~wrong

            histogram.add(tensor[~is_untried])
            histogram.is_partial |= bool(is_untried.any())
            if wrong.any():
                yield replace(first, tensor=tensor, position=None), wrong

    def _tensors_in(self, batch: Any) -> Iterator[Tensor]:
        for _, leaf in leaves(batch):
            sources = tag_of(leaf).fields if isinstance(leaf, Tensor) else ()
            if {source.name for source in sources if isinstance(source, Field)} == {self.field}:
                yield leaf


def bound_follows_batch(violation: Violation) -> bool:
    sources = tag_of(violation.tensor).fields
    return any(isinstance(source, Field) and violation.bound in source.batch.sides for source in sources)


def batches_of(loader: Loader) -> Iterator[Any]:
    """One more pass, from the start, for as long as the dataset gives batches."""
    loader.begin_again()
    try:
        for batch in loader.built() or ():
            yield batch
            if loader.passes or loader.is_whole or loader.is_endless:
                return
    except Exception as error:
        swallow(error, "read the rest of a loader")
