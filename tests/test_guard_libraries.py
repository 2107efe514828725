"""Fused losses. Their kernels need a GPU, so each library here has the real one's names and no kernel."""

import importlib
import sys

import pytest
import torch
from strict import strict_guard  # noqa: F401

import inbounds

LIGER = """
import torch

class LigerFusedLinearCrossEntropyFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx, _input, weight, target, bias=None, ce_weight=None, ignore_index=-100):
        return _input.sum()
"""
LOGITS, HEAD = torch.ones(2, 5), torch.ones(5, 3)


@pytest.fixture
def libraries(project, monkeypatch):
    project.write("liger_kernel/__init__.py", "")
    project.write("liger_kernel/ops/fused_linear_cross_entropy.py", LIGER)
    project.write(
        "liger_kernel/ops/cross_entropy.py", "def cross_entropy_forward(_input, target, ignore_index): return 0"
    )
    project.write("cut_cross_entropy/__init__.py", "from .cce import cce_linear_cross_entropy")
    project.write("cut_cross_entropy/cce.py", "def cce_linear_cross_entropy(e, c, targets, shift=False): return 0")
    monkeypatch.syspath_prepend(project.root)
    yield
    for name in [name for name in sys.modules if name.startswith(("liger_kernel", "cut_cross_entropy"))]:
        del sys.modules[name]


def fused():
    return importlib.import_module("liger_kernel.ops.fused_linear_cross_entropy").LigerFusedLinearCrossEntropyFunction


def plain():
    return importlib.import_module("liger_kernel.ops.cross_entropy").cross_entropy_forward


def cut():
    return importlib.import_module("cut_cross_entropy").cce_linear_cross_entropy


# In each, the first target does not count.
LOSSES = {
    "liger fused": lambda last: fused().apply(torch.ones(2, 3), HEAD, torch.tensor([255, last]), None, None, 255),
    "liger": lambda last: plain()(LOGITS, torch.tensor([-1, last]), ignore_index=-1),
    "cut": lambda last: cut()(torch.ones(2, 3), HEAD, torch.tensor([99, last]), shift=True),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_library_that_is_imported_under_the_guard(libraries, name):
    with inbounds.guard():
        LOSSES[name](4)
        with pytest.raises(inbounds.OutOfBoundsError) as caught:
            LOSSES[name](5)
    assert (caught.value.value, caught.value.bound) == (5, 5)

    LOSSES[name](5)


def test_a_library_that_was_imported_before_is_hooked_and_then_restored(libraries):
    forward = vars(fused())["forward"]
    with pytest.raises(inbounds.OutOfBoundsError), inbounds.guard():
        LOSSES["liger fused"](5)
    assert vars(fused())["forward"] is forward


def test_a_library_whose_own_import_starts_the_guard(libraries, project):
    script = """
    from liger_kernel.ops.fused_linear_cross_entropy import LigerFusedLinearCrossEntropyFunction as Loss
    import torch, colorsys
    Loss.apply(torch.ones(1, 3), torch.ones(5, 3), torch.tensor([5]))
    """
    assert "class 5 does not fit" in project.run("run", "--", sys.executable, project.write("train.py", script)).stderr
