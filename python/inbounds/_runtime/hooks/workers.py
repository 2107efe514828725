"""A DataLoader sends only an error's type and text to the main process, so the fault is sent along with them."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import Any, Callable

import torch

from .. import record
from ..patch import Function, patch


def carry_faults_out_of_workers(on_arrival: Callable[[Exception, record.Fault], None], undo: ExitStack) -> None:
    def packing(run: Function) -> Function:
        def pack(wrapper: Any, *args: Any, **kwargs: Any) -> None:
            run(wrapper, *args, **kwargs)

            fault = record.attached(sys.exc_info()[1])
            if fault is not None:
                record.attach(wrapper, fault)

        return pack

    def unpacking(run: Function) -> Function:
        def unpack(wrapper: Any) -> None:
            try:
                run(wrapper)
            except Exception as error:
                fault = record.attached(wrapper)
                if fault is not None:
                    on_arrival(error, fault)
                raise

        return unpack

    patch(undo, torch._utils.ExceptionWrapper, "__init__", packing)
    patch(undo, torch._utils.ExceptionWrapper, "reraise", unpacking)
