"""What a rehearsal keeps, and still finds, when the script raises."""

# ruff: noqa: F811
import pytest
from rehearsing import rehearse  # noqa: F401


@pytest.mark.parametrize("failure", ["assert seen == 100", "assert epoch < 3"])
def test_an_error_is_excused_only_after_the_first_short_evaluation(rehearse, failure):
    script = f"""
        model = nn.Linear(4, 5).cuda()
        train, validation = DataLoader(labelled(40, 5), 20), DataLoader(labelled(100, 5), 20)
        for epoch in range(4):
            for x, y in train:
                step(model, x, y)
            seen = sum(len(model(x.cuda())) for x, _ in validation)
            {failure}
    """
    outcome = rehearse(script, **{"data.passes.SECONDS_OF_REPEATED_EVALUATION": 0})
    assert outcome.progress["ending"] == ("enough" if "seen" in failure else "error")


def test_the_scripts_own_error_is_kept_with_the_faults_so_far(rehearse):
    outcome = rehearse("""
        import sys
        try:
            for x, y in DataLoader(labelled(20, 5, {3: 5}), 10):
                step(nn.Linear(4, 5).cuda(), x, y)
                import not_installed
        except ImportError:
            sys.exit(1)
    """)
    assert outcome.progress["error"]["type"] == "ModuleNotFoundError" and not outcome.progress["error"]["simulated"]
    assert len(outcome.faults) == 1 and outcome.coverage == [(10, 20, False)]


def test_after_the_scripts_own_assert_the_rest_of_the_loader_is_searched(rehearse):
    outcome = rehearse("""
        loader = DataLoader(labelled(200, 5, {3: 5, 90: 255, 120: 5, 199: 5}), 10)
        for x, y in loader:
            step(nn.Linear(4, 5).cuda(), x, torch.where(y == 255, 0, y))
            assert False, "metrics"
    """)
    (fault,) = outcome.faults
    assert sorted(sample["index"] for sample in fault["samples"]) == [3, 120, 199] and fault["values"] == [5]
    assert outcome.progress["error"]["type"] == "AssertionError" and outcome.coverage == [(200, 200, True)]
    assert any("searched only" in sentence for sentence in outcome.progress["assumes"])


def test_a_dataset_that_fails_during_that_search_keeps_what_was_found(rehearse):
    outcome = rehearse("""
        import os
        del os.environ["INBOUNDS_TEST_STRICT"]

        class Damaged(Dataset):
            __len__ = lambda self: 200
            def __getitem__(self, i):
                if i == 150:
                    raise OSError("truncated image")
                return torch.rand(4), 5 if i in (3, 120, 199) else i % 5

        loader = DataLoader(Damaged(), 10)
        for x, y in loader:
            step(nn.Linear(4, 5).cuda(), x, y)
            assert False, "metrics"
    """)
    assert sorted(sample["index"] for sample in outcome.faults[0]["samples"]) == [3, 120]
    assert outcome.progress["error"]["type"] == "AssertionError" and outcome.coverage == [(150, 200, False)]


@pytest.mark.parametrize(("labels", "named"), [("y", [3, 150]), ("y * 1", [3])])
def test_a_fault_on_the_cpu_lists_the_rest_only_if_the_labels_reach_it_as_loaded(rehearse, labels, named):
    outcome = rehearse(f"""
        loader = DataLoader(labelled(200, 5, {{3: 5, 150: 5}}), 10)
        for x, y in loader:
            F.cross_entropy(nn.Linear(4, 5)(x), {labels}).backward()
    """)
    assert sorted(sample["index"] for sample in outcome.faults[0]["samples"]) == named
    assert outcome.progress["error"]["is_fault"]
