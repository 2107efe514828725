"""The GPU trial can tell a guard that works from one that does not."""

import importlib
from contextlib import nullcontext
from functools import partial

import gpu_trial
import pytest
from on_stops import fresh_device  # noqa: F401
from strict import strict_guard  # noqa: F401

import inbounds


@pytest.mark.parametrize(
    "name, guard, expected",
    [("healthy", inbounds.guard, "agree"), ("one_hot", inbounds.guard, "agree"), ("one_hot", nullcontext, "MISSED")],
)
def test_a_verdict(monkeypatch, name, guard, expected):
    monkeypatch.setenv("INBOUNDS_TRIAL_DEVICE", "standin")
    monkeypatch.setattr(inbounds, "guard", guard)
    cases = importlib.import_module("trial_cases")

    outcomes = [gpu_trial.in_a_fork(partial(gpu_trial.outcome, cases, name, guarded=on)) for on in (False, True)]
    assert gpu_trial.verdict(cases, name, *outcomes) == expected
