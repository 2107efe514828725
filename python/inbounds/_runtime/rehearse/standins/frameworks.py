"""Tells each framework to use the CPU, and to evaluate although its epochs are short."""

from __future__ import annotations

import inspect
import logging
import os
import re
import time
from contextlib import ExitStack
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Callable

from ...imports import when_imported
from ...patch import Function, patch
from ..maths import native

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal

Adapter = Callable[["Rehearsal", ExitStack, ModuleType], None]

_ADAPTERS: list[tuple[str, Adapter]] = []
_LIGHTNING = ("lightning.pytorch", "pytorch_lightning")

_DROPPED_FOR_A_CLASS = re.compile(
    r"(?:^|: |\x1b\[0m)((?:(?!: |\x1b).)+): ignoring corrupt image/label: (Label class \d+|negative|non-integer)",
    re.MULTILINE,
)
MOST_DROPPED_NAMED = 20
_HEAVY_IN_MMCV = ("roi_align", "roi_pool", "deform_conv", "modulated_deform_conv", "deform_roi_pool", "carafe")


def install(rehearsal: Rehearsal, undo: ExitStack) -> None:
    for module, adapt in _ADAPTERS:
        when_imported(module, partial(adapt, rehearsal, undo), undo)


def _adapts(*modules: str) -> Callable[[Adapter], Adapter]:
    def register(adapt: Adapter) -> Adapter:
        _ADAPTERS.extend((module, adapt) for module in modules)
        return adapt

    return register


def _with_arguments(**settings: Any) -> Function:
    """Overrides those of a function's arguments that this release has."""

    def overriding(run: Function) -> Function:
        signature = inspect.signature(run)

        def call(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs)
            bound.arguments.update({name: value for name, value in settings.items() if name in signature.parameters})
            return run(*bound.args, **bound.kwargs)

        return call

    return overriding


@_adapts(
    *(package + ".trainer.connectors.accelerator_connector" for package in _LIGHTNING),
    "lightning.fabric.connector",
    "lightning_fabric.connector",
)
def _lightning_devices(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    """One process reads all the data, unless a launcher has started several."""
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    on_cpu = _with_arguments(
        accelerator="cpu",
        devices=ranks,
        num_nodes=1,
        strategy="auto",
        precision=None,
        sync_batchnorm=False,
        plugins=None,
    )
    for name in ("_AcceleratorConnector", "_Connector"):
        if name in vars(module):
            patch(undo, vars(module)[name], "__init__", on_cpu)


@_adapts(*(package + ".loops.training_epoch_loop" for package in _LIGHTNING))
def _lightning_validation(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    """Lightning validates at a count of batches, which a short epoch never reaches."""

    def validating(run: Function) -> Function:
        def run_epoch(loop: Any, fetcher: Any) -> Any:
            result = run(loop, fetcher)

            progress, trainer = loop.batch_progress, loop.trainer
            was_cut_short = fetcher.done and 0 < progress.current.ready < trainer.num_training_batches < float("inf")
            is_last = rehearsal.will_soon_stop()
            if is_last:
                trainer.should_stop, trainer.fit_loop.min_epochs, loop.min_steps = True, None, None

            is_due = was_cut_short and loop._should_check_val_epoch()
            if is_due or (is_last and trainer.enable_validation):
                trainer.validating = True
                loop.val_loop.run()
                trainer.training = True
            return result

        return run_epoch

    patch(undo, vars(module).get("_TrainingEpochLoop"), "run", validating)


@_adapts("transformers.training_args")
def _transformers_devices(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    on_cpu = {
        **dict.fromkeys(("fp16", "bf16", "fp16_full_eval", "bf16_full_eval", "torch_compile"), False),
        **dict.fromkeys(("use_liger_kernel", "push_to_hub", "dataloader_pin_memory"), False),
        **dict.fromkeys(("tf32", "deepspeed", "fsdp_config", "ddp_backend", "optim_args")),
        "use_cpu": True,
        "optim": "adamw_torch",
        "report_to": "none",
    }

    def overriding(run: Function) -> Function:
        def post_init(arguments: Any) -> None:
            for name, value in on_cpu.items():
                if hasattr(arguments, name):
                    setattr(arguments, name, value)
            arguments.fsdp = type(arguments).__dataclass_fields__["fsdp"].default
            run(arguments)

        return post_init

    patch(undo, module.TrainingArguments, "__post_init__", overriding)


@_adapts("transformers.trainer_callback")
def _transformers_evaluation(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    """The loader for evaluation is built when it is first needed, so nothing would show that it was left out."""

    def evaluating(run: Function) -> Function:
        def on_epoch_end(callback: Any, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
            control = run(callback, args, state, control, **kwargs)

            strategy = getattr(args, "eval_strategy", None) or args.evaluation_strategy
            if strategy != "no" and not any("eval_runtime" in str(entry) for entry in state.log_history):
                control.should_evaluate = True
            return control

        return on_epoch_end

    def ending(run: Function) -> Function:
        def on_step_end(callback: Any, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
            control = run(callback, args, state, control, **kwargs)
            if rehearsal.is_training_covered():
                control.should_training_stop = True
            return control

        return on_step_end

    patch(undo, module.DefaultFlowCallback, "on_epoch_end", evaluating)
    patch(undo, module.DefaultFlowCallback, "on_step_end", ending)


@_adapts("accelerate.accelerator")
def _accelerate(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    for name in ("ACCELERATE_USE_DEEPSPEED", "ACCELERATE_USE_FSDP", "ACCELERATE_DYNAMO_BACKEND"):
        os.environ.pop(name, None)
    os.environ.update(ACCELERATE_USE_CPU="true", ACCELERATE_MIXED_PRECISION="no")

    on_cpu = _with_arguments(cpu=True, mixed_precision="no", deepspeed_plugin=None, fsdp_plugin=None)
    patch(undo, module.Accelerator, "__init__", on_cpu)


@_adapts("ultralytics.utils.torch_utils")
def _ultralytics_devices(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    patch(undo, module, "select_device", _with_arguments(device="cpu"))


@_adapts("ultralytics.engine.trainer")
def _ultralytics_epochs(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    """Its loader has no end, so its epochs cannot be shortened."""

    def ending(run: Function) -> Function:
        def run_callbacks(trainer: Any, event: str) -> None:
            run(trainer, event)
            if event == "on_train_epoch_end" and rehearsal.is_training_covered():
                trainer.stop = True

        return run_callbacks

    patch(undo, module.BaseTrainer, "run_callbacks", ending)


@_adapts("ultralytics.data.dataset")
def _ultralytics_dropped(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    """It drops an image whose class is past the head before any loader sees it, and says so only in its log."""

    def noting(run: Function) -> Function:
        def info(message: Any, *args: Any, **kwargs: Any) -> None:
            dropped = _DROPPED_FOR_A_CLASS.findall(str(message))
            if dropped:
                rehearsal.gaps.add(_dropped_images(dropped))
            run(message, *args, **kwargs)

        return info

    # A filter would see nothing with `YOLO_VERBOSE=false`.
    patch(undo, logging.getLogger("ultralytics"), "info", noting)


def _dropped_images(dropped: list[tuple[str, str]]) -> str:
    reasons = {"negative": "a negative value", "non-integer": "a class that is no integer"}
    named = [f"{path} ({reasons.get(reason, reason[len('Label ') :])})" for path, reason in sorted(dropped)]

    which = ", ".join(named[:MOST_DROPPED_NAMED])
    if len(named) > MOST_DROPPED_NAMED:
        which += f" and {len(named) - MOST_DROPPED_NAMED} more, which `inbounds check` on its data file lists"
    images = "1 image" if len(named) == 1 else f"{len(named)} images"
    return f"Ultralytics does not crash on labels that do not fit, but leaves out {images} for them: {which}"


@_adapts("mmengine.runner.loops")
def _openmmlab(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    """Its loops validate every so many iterations or epochs, and at their last."""

    def ending(run: Function) -> Function:
        def run_iter(loop: Any, *args: Any, **kwargs: Any) -> None:
            run(loop, *args, **kwargs)
            if rehearsal.is_training_covered():
                loop._max_iters, loop.val_begin, loop.val_interval = loop._iter, 0, 1

        return run_iter

    def ending_epochs(run: Function) -> Function:
        def run_epoch(loop: Any) -> None:
            run(loop)
            if rehearsal.will_soon_stop():
                loop._max_epochs, loop.val_begin, loop.val_interval = loop._epoch, 0, 1

        return run_epoch

    patch(undo, module.IterBasedTrainLoop, "run_iter", ending)
    patch(undo, module.EpochBasedTrainLoop, "run_epoch", ending_epochs)
    # It sleeps for two seconds whenever a loader starts again.
    vars(module)["time"] = SimpleNamespace(**{**vars(time), "sleep": lambda seconds: None})


@_adapts("mmcv._ext")
def _mmcv_ops(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    heavy = {name + "_forward" for name in _HEAVY_IN_MMCV}
    for name, function in list(vars(module).items()):
        if inspect.isroutine(function) and not name.startswith("_"):
            patch(undo, module, name, native.skipped if name in heavy else native.on_solid_tensors)


class _TrainedEnough(BaseException):
    pass


@_adapts("detectron2.engine.train_loop")
def _detectron2(rehearsal: Rehearsal, undo: ExitStack, module: ModuleType) -> None:
    """It evaluates on leaving its loop, if that was at the last iteration."""

    def ending(run: Function) -> Function:
        def after_step(trainer: Any) -> None:
            run(trainer)
            if trainer.iter + 1 < trainer.max_iter and rehearsal.is_training_covered():
                trainer.iter = trainer.storage.iter = trainer.max_iter - 1
                raise _TrainedEnough

        return after_step

    def leaving(run: Function) -> Function:
        def train(trainer: Any, *args: Any, **kwargs: Any) -> None:
            try:
                run(trainer, *args, **kwargs)
            except _TrainedEnough:
                trainer.iter += 1

        return train

    patch(undo, module.TrainerBase, "after_step", ending)
    patch(undo, module.TrainerBase, "train", leaving)
