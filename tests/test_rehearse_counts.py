"""The counts and categories that a rehearsal gives to the diagnosis."""

# ruff: noqa: F811
import pytest
from rehearsing import rehearse  # noqa: F401

# Each has 60 samples of 2 labels, and two of those are 9.
COUNTED = {
    "as loaded": ("DataLoader(data, 4)", "check(y)", True),
    "at every layer": ("DataLoader(data, 4)", "for layer in range(3): check(y)", True),
    "by image, with batches spared": ("DataLoader(data, 4)", "[check(one) for one in y]", False),
    "among padded queries": ("DataLoader(data, 4)", "check(matched(y, torch.randn(len(y), 50)))", True),
    "at many anchors": ("DataLoader(data, 4)", "check(y.repeat(1, 7))", True),
    "mapped at many anchors": ("DataLoader(data, 4)", "check(y.abs().repeat(1, 7))", False),
    "with replacement": ("DataLoader(data, 4, sampler=RandomSampler(data, True, 600))", "check(y)", False),
    "in two loaders": ("[*DataLoader(data, 4), *DataLoader(data, 6)]", "check(y)", False),
}


@pytest.mark.parametrize("case", COUNTED)
def test_counts_are_those_of_the_stored_labels_or_are_marked_rough(rehearse, case):
    batches, use, is_exact = COUNTED[case]
    outcome = rehearse(f"""
        class Pairs(Dataset):
            __len__ = lambda self: 60
            __getitem__ = lambda self, i: torch.tensor([i % 3, 9 if i in (7, 41) else i % 4])

        def matched(y, costs):
            queries = torch.full(costs.shape, 4).cuda()
            queries[torch.arange(len(y))[:, None], torch.tensor(costs.topk(2).indices.tolist())] = y
            return queries

        def check(y):
            F.cross_entropy(model(torch.rand(y.numel(), 4).cuda()), y.reshape(-1)).backward()

        data, model = Pairs(), nn.Linear(4, 5).cuda()
        for y in {batches}:
            y = y.cuda()
            {use}
    """)
    evidence = outcome.ended_well().faults[0]["evidence"]
    assert evidence["is_rough"] != is_exact
    assert evidence["fillers"] == ([4] if "queries" in case else [])
    if is_exact:
        assert evidence["seen"] == [[0, 35], [1, 34], [2, 35], [3, 14], [9, 2]]


@pytest.mark.parametrize(("listed", "declared"), [([1, 2], [1, 2]), ([1, 2, 9], [])])
def test_the_categories_of_a_coco_file_are_noted_if_they_lack_the_bad_id(rehearse, listed, declared):
    outcome = rehearse(f"""
        from types import SimpleNamespace

        data = labelled(12, 3, {{7: 9}})
        data.coco = SimpleNamespace(cats=dict.fromkeys({listed}), catToImgs=dict.fromkeys([1, 2, 9]))
        for x, y in DataLoader(data, 4):
            step(nn.Linear(4, 5).cuda(), x, y)
    """)
    assert outcome.ended_well().faults[0]["evidence"]["declared"] == declared
