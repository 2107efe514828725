"""What a rehearsal has covered so far, and what it has not."""

from __future__ import annotations

import os
import pickle
import traceback
from typing import TYPE_CHECKING

from .. import stack
from .data.loader import Loader
from .records import Coverage, Progress, ScriptError

if TYPE_CHECKING:
    from .rehearsal import Rehearsal

MOST_TRACEBACK = 20_000


def progress(rehearsal: Rehearsal) -> Progress:
    loaders = rehearsal.loaders.that_count()
    return Progress(
        rank=rehearsal.ranks.rank,
        world_size=rehearsal.ranks.world_size,
        steps=rehearsal.steps,
        checks=rehearsal.checks.count,
        backward_passes=rehearsal.backward_passes,
        set_aside=rehearsal.checks.set_aside,
        coverage=[loader.coverage() for loader in loaders] + _whole_tables(rehearsal),
        gaps=[_relative(gap) for gap in _gaps(rehearsal)],
        assumes=[_relative(sentence) for sentence in _assumptions(rehearsal, loaders)],
        ending=rehearsal.ending,
        error=None if rehearsal.error is None else _error(rehearsal, rehearsal.error),
    )


def _relative(sentence: str) -> str:
    try:
        return sentence.replace(" " + os.getcwd() + os.sep, " ")
    except OSError:
        return sentence


def _whole_tables(rehearsal: Rehearsal) -> list[Coverage]:
    """Only these are known to be data, and not constants of which a part is used."""
    if rehearsal.step.has_loader:
        return []

    whole = {(table.site, table.rows) for table in rehearsal.tables.checked if table.seen.count >= table.rows}
    return [Coverage(site.path, site.line, 0, rows, rows, passes=1, whole=True, read=True) for site, rows in whole]


def _gaps(rehearsal: Rehearsal) -> list[str]:
    gaps = [*sorted(rehearsal.gaps), *rehearsal.doubts.values()]
    if rehearsal.ending == "finished" and rehearsal.has_optimizer and not rehearsal.backward_passes:
        gaps.append("the script made an optimizer and took no training step, as when it resumes a finished run")

    tables = rehearsal.tables.checked
    are_tables_whole = bool(tables) and all(table.seen.count >= table.rows for table in tables)
    if rehearsal.ending == "enough" and not rehearsal.step.has_loader and not are_tables_whole:
        gaps.append(
            "the script makes its own batches, with no DataLoader, so nothing says how much of its data "
            f"the {rehearsal.steps} steps that were rehearsed have read; `inbounds check` reads a file of labels whole"
        )
    return gaps


def _assumptions(rehearsal: Rehearsal, loaders: list[Loader]) -> list[str]:
    sentences = []
    if rehearsal.excused is not None:
        sentences.append(
            f"the script's {rehearsal.excused} after a shortened evaluation was put down to the shortening"
        )
    if rehearsal.ending == "enough":
        sentences.append("the script was stopped once its steps brought nothing new, so what follows them did not run")
    if any(loader.skipped for loader in loaders):
        sentences.append("batches whose indices had all passed the model's checks before were not run through it again")
    if any(loader.skipped or loader.short_passes for loader in loaders):
        sentences.append("epochs were shortened, so code that waits for a certain step may not have run")

    for loader in loaders:
        name = f"the loader at {loader.site.path}:{loader.site.line}"
        if loader.draws.vary:
            sentences.append(f"the samples of {name} are random, and a draw that was not made may still be bad")
        if loader.is_whole and loader.missing:
            sentences.append(f"the sampler of {name} left out {loader.missing} of its samples, which were not checked")
        if loader in rehearsal.faults.searched:
            sentences.append(
                f"after the script's error, the rest of {name} was searched only for the values that had failed"
            )

    if rehearsal.faults.has_borrowers():
        sentences.append("samples that took a bad label from another, as in mosaic or mixup, are not listed")
    if rehearsal.faults.may_list_borrowers and any(loader.draws.vary for loader in loaders):
        sentences.append("samples are made of several images, so one that is listed may have only another's bad label")

    for line in sorted(rehearsal.step.awaiting_real) if rehearsal.ending else ():
        sentences.append(f"the check at {line} saw only simulated values")
    return sentences


def _error(rehearsal: Rehearsal, error: BaseException) -> ScriptError:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if stack.is_users(frame.filename)]
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    is_of_the_setup = isinstance(error, (ImportError, OSError, SyntaxError, NameError, SystemExit, pickle.PickleError))
    is_about_data = isinstance(error, AssertionError) and rehearsal.step.last_read_was_data

    return ScriptError(
        type=type(error).__name__,
        message=str(error),
        path=os.path.abspath(frames[-1].filename) if frames else None,
        line=frames[-1].lineno if frames else None,
        traceback=text[-MOST_TRACEBACK:],
        simulated=rehearsal.step.model_ran and not is_of_the_setup and not is_about_data,
        is_fault=rehearsal.faults.has_raised(error),
    )
