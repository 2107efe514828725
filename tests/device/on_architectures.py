"""Real architectures train to the same bits under the guard, within a budget of waits."""

import pytest
import torch
from architectures import ARCHITECTURES
from guard_waits import second_step
from strict import strict_guard  # noqa: F401


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_step_is_the_same_and_within_its_budget(name):
    plain, guarded = second_step(name, guarded=False), second_step(name, guarded=True)
    assert plain.gradients
    torch.testing.assert_close((guarded.loss, guarded.gradients), (plain.loss, plain.gradients), rtol=0, atol=0)

    _, budget = ARCHITECTURES[name]
    assert 0 < guarded.waits - plain.waits <= budget
