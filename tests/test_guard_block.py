"""`with inbounds.guard():`, and how faults are traced to samples."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset

import inbounds
from inbounds._guard import batches, session


def fault_of(step, loader):
    with pytest.raises(inbounds.OutOfBoundsError) as caught, inbounds.guard():
        for batch in loader:
            step(batch)
    return caught.value


def labelled(bad=37):
    labels = torch.arange(64) % 4
    labels[bad] = 9
    return TensorDataset(torch.arange(64), labels)


def loss(labels, classes=5):
    return F.cross_entropy(torch.rand(len(labels), classes), labels)


def test_the_error_names_everything():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.text = nn.ModuleDict({"position_embeddings": nn.Embedding(5, 2)})

        def forward(self, ids):
            return self.text["position_embeddings"](ids)

    model = Model()
    error = fault_of(lambda batch: model(batch[1]), DataLoader(Subset(labelled(), range(20, 64)), batch_size=8))
    assert isinstance(error, IndexError)
    assert (error.op, error.value, error.bound, error.step) == ("aten::embedding", 9, 5, 2)
    assert (error.module, error.path) == ("text.position_embeddings", __file__)
    assert error.source == 'return self.text["position_embeddings"](ids)'
    assert error.sample == inbounds.Sample(37, None, "content")


def test_a_prefetching_wrapper_does_not_mislead():
    def ahead(loader):
        iterator = iter(loader)
        current = next(iterator)
        for following in iterator:
            yield current
            current = following

    error = fault_of(lambda batch: loss(batch[1]), ahead(DataLoader(labelled(), batch_size=8, num_workers=1)))
    assert (error.sample.index, error.step) == (37, 4)


def test_an_unrelated_field_with_the_same_number_is_not_blamed():
    error = fault_of(lambda batch: loss(batch[1] + 1), DataLoader(labelled(bad=12), batch_size=8))
    assert error.value == 10
    assert error.sample == inbounds.Sample(12, None, "guess")


def test_a_sequence_that_is_too_long_is_found_by_its_length():
    table = nn.Embedding(6, 2)
    rows = [torch.ones(9 if n == 5 else 4, dtype=torch.long) for n in range(8)]
    loader = DataLoader(rows, batch_size=4, collate_fn=lambda rows: nn.utils.rnn.pad_sequence(rows, True))
    error = fault_of(lambda batch: table(torch.arange(batch.shape[1])), loader)
    assert (error.sample, error.module) == (inbounds.Sample(5, None, "length"), "table")


class Remapped(Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return torch.arange(5)[torch.tensor([index])]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_fault_while_loading_names_the_sample_being_loaded(workers):
    error = fault_of(len, DataLoader(Remapped(), batch_size=2, num_workers=workers))
    assert (error.value, error.sample) == (5, inbounds.Sample(5, None, "fetch"))


def test_hooks_come_off_and_workers_outlive_them():
    hooked = [(F, "one_hot"), (torch.Tensor, "__getitem__"), (TensorDataset, "__getitem__"), (torch, "gather")]
    before = [getattr(*pair) for pair in hooked]
    loader = DataLoader(labelled(), batch_size=8, num_workers=1, persistent_workers=True)
    with inbounds.guard(), inbounds.guard():
        inside = list(loader)
    assert [getattr(*pair) for pair in hooked] == before
    assert torch.equal(next(iter(loader))[1], inside[0][1])
    with pytest.raises(IndexError) as caught:
        loss(torch.tensor([9]))
    assert not isinstance(caught.value, inbounds.OutOfBoundsError)


def test_a_broken_check_lets_the_op_run(monkeypatch):
    monkeypatch.setattr("inbounds._guard.preconditions._extremes", lambda tensor: 1 / 0)
    with inbounds.guard():
        assert loss(torch.tensor([1])).isfinite()


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
def test_torchscript_still_works():
    with inbounds.guard():
        assert torch.jit.script(nn.Sequential(nn.Embedding(4, 2)))(torch.tensor([3])).shape == (1, 2)


def test_tensors_do_not_become_sequences():
    with inbounds.guard():
        later = type("Later", (torch.Tensor,), {})
        scalars = [torch.tensor(1.0), nn.Parameter(torch.tensor(2.0)), torch.tensor(3.0).as_subclass(later)]
        assert torch.tensor(scalars).tolist() == [1, 2, 3]
        assert torch.arange(4)[torch.tensor([3, 1])].tolist() == [3, 1]


def test_memory_stays_bounded():
    with inbounds.guard():
        for _ in DataLoader(range(2000), batch_size=2):
            pass
        assert len(session.current()._tracker.recent) == batches.KEPT_BATCHES
