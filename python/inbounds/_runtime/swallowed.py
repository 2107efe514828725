"""The one way to go on after an exception of our own. The guard's failure must never become the script's."""

from __future__ import annotations

import os

# The tests set this, so that a broken guard cannot pass for one that found nothing.
STRICT = "INBOUNDS_TEST_STRICT"

counts: dict[str, int] = {}
"""How often each task has failed in this process."""


def swallow(error: Exception, task: str) -> None:
    counts[task] = counts.get(task, 0) + 1

    if os.environ.get(STRICT):
        raise error
