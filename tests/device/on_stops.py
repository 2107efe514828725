"""What is stopped on a device, and what is left to PyTorch."""

import warnings

import pytest
import standin
import torch
import torch.nn.functional as F
from strict import strict_guard  # noqa: F401
from torch.utils.data import DataLoader, TensorDataset

import inbounds

NAN = float("nan")


def t(values, dtype=None):
    return torch.tensor(values, dtype=dtype).to(standin.DEVICE)


def r(*shape):
    return torch.rand(*shape).to(standin.DEVICE)


@pytest.fixture(autouse=True)
def fresh_device():
    standin.reset()


# The bad value, and a call that is healthy with 1 in its place.
FAULTS = {
    "cross_entropy": (3, lambda v: F.cross_entropy(r(2, 3), t([0, v]))),
    "uint8 target": (156, lambda v: F.nll_loss(r(2, 3), t([0, v], torch.uint8))),
    "per pixel": (255, lambda v: F.cross_entropy(r(1, 3, 1, 2), t([[[0, v]]]), reduction="none")),
    "multi_margin": (3, lambda v: F.multi_margin_loss(r(1, 3), t([v]))),
    "multilabel_margin": (4, lambda v: F.multilabel_margin_loss(r(1, 4), t([[v, -1, 0, 0]]))),
    "ctc": (4, lambda v: F.ctc_loss(r(6, 1, 4).log_softmax(2), t([[2, v, 9]]), [6], [2])),
    "one_hot": (4, lambda v: F.one_hot(t([v]), 4)),
    "embedding": (-1, lambda v: F.embedding(t([v], torch.int32), r(5, 2))),
    "bag id": (5, lambda v: F.embedding_bag(t([1, v]), r(5, 2), t([0]))),
    "bag's last offset": (7, lambda v: F.embedding_bag(t([1, 2, 3]), r(5, 2), t([0, v]))),
    "bag's falling offset": (0, lambda v: F.embedding_bag(t([1, 2, 3]), r(5, 2), t([0, 1, v]))),
    "index from the host": (5, lambda v: r(5, 2)[[v]]),
    "second index": (-3, lambda v: r(5, 2)[t([4]), t([v])]),
    "index_put": (5, lambda v: r(5).index_put_((t([v]),), r(1), accumulate=True)),
    "gather": (-1, lambda v: r(2, 2).gather(0, t([[v]]))),
    "scatter": (2, lambda v: r(2).scatter_add_(0, t([v]), r(1))),
    "index_add": (-1, lambda v: r(2).index_add_(0, t([v]), r(1))),
    "take": (3, lambda v: r(3).take(t([v]))),
    "probability": (1.5, lambda v: F.binary_cross_entropy(t([0.5, v]), r(2))),
    "bce target": (255, lambda v: F.binary_cross_entropy(r(2), t([0.5, v]))),
    "multinomial": (-1, lambda v: torch.multinomial(t([0.5, v]), 1)),
    "grouped_mm": (17, lambda v: torch._grouped_mm(r(16, 16), r(2, 16, 16), t([0, v], torch.int32))),
    "grouped_mm by columns": (9, lambda v: torch._grouped_mm(r(2, 16, 16), r(16, 8), t([0, v], torch.int32))),
    "grouped_mm falling": (0, lambda v: torch._grouped_mm(r(16, 16), r(2, 16, 16), t([1, v], torch.int32))),
    "segment length": (-1, lambda v: torch.segment_reduce(r(4), "sum", lengths=t([3, v]), unsafe=True)),
    "segment total": (5, lambda v: torch.segment_reduce(r(4), "sum", lengths=t([0, v]), unsafe=True)),
    "segment offset": (5, lambda v: torch.segment_reduce(r(4), "sum", offsets=t([0, v]))),
    "csr": (9, lambda v: torch._validate_compressed_sparse_indices(True, t([0, 1]), t([v]), 1, 2, 1)),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_stop_leaves_the_device_usable(name, capsys):
    bad, call = FAULTS[name]
    with inbounds.guard():
        with pytest.raises(inbounds.OutOfBoundsError) as caught:
            call(bad)
        assert caught.value.value == bad
        assert capsys.readouterr().err == f"inbounds: stopped: {caught.value}\n"

        call(1)
        torch.standin.synchronize()


def test_without_the_guard_the_device_is_ruined():
    F.cross_entropy(r(2, 3), t([0, 3]))
    with pytest.raises(RuntimeError, match="device-side assert"):
        t([1]).item()


# Each also holds a value that is out of bounds.
MALFORMED = {
    "bce dtype": lambda: F.binary_cross_entropy(t([2.0, 0.5]), t([0, 1])),
    "bce with logits dtype": lambda: F.binary_cross_entropy_with_logits(r(2), t([0, 9])),
    "target dtype": lambda: F.cross_entropy(r(2, 3), t([0, 9], torch.int32)),
    "target shape": lambda: F.cross_entropy(r(2, 3), t([[0, 9]] * 2)),
    "class weights": lambda: F.cross_entropy(r(2, 3), t([0, 9]), r(10)),
    "id dtype": lambda: F.embedding(t([9], torch.int16), r(5, 2)),
    "index dtype": lambda: r(3)[t([9], torch.int16)],
    "index shapes": lambda: r(3, 3)[t([0, 9]), t([0, 1, 2])],
    "value dtype": lambda: r(3).index_put_((t([0, 9]),), t([1, 2])),
    "value shape": lambda: r(3).index_put_((t([0, 9]),), r(3)),
    "gather dimensions": lambda: r(3, 3).gather(0, t([9])),
    "no such dimension": lambda: r(3).gather(4, t([9])),
    "scatter source": lambda: r(3).scatter(0, t([9, 9]), r(1)),
    "index_select of a matrix": lambda: r(3).index_select(0, t([[9]])),
    "index_add source": lambda: r(3, 2).index_add(0, t([9]), r(1, 3)),
    "one_hot of floats": lambda: F.one_hot(t([-1.0])),
    "too many draws": lambda: torch.multinomial(t([NAN]), 2),
    "mask shape": lambda: r(3).masked_scatter(t([True] * 2), r(1)),
    "offset dtype": lambda: torch._grouped_mm(r(16, 16), r(2, 16, 16), t([0, 99])),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_wrong_dtype_or_shape_gets_pytorchs_own_error(name):
    with pytest.raises((IndexError, RuntimeError, ValueError)) as plain:
        MALFORMED[name]()
    with pytest.raises(plain.type) as guarded, inbounds.guard():
        MALFORMED[name]()
    assert (guarded.type, str(guarded.value)) == (plain.type, str(plain.value))


def test_what_only_cuda_accepts_is_not_stopped(monkeypatch):
    """The stand-in has the CPU's kernels, so it is the rules that are asked."""
    from inbounds._runtime.ops import ATEN

    monkeypatch.setattr(torch.Tensor, "is_cuda", True, raising=False)
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    assert ATEN["index_add"].rule(r(3), 0, t([-1]), r(1)).lenient
    assert not ATEN["index_add"].rule(r(3), 0, t([-1, -4]), r(2)).lenient
    assert ATEN["multilabel_margin_loss_forward"].rule(r(1, 3), t([[0, -100, 9]])) is None
    assert ATEN["_embedding_bag"].rule(r(3, 2), t([1]), t([0, 7]), include_last_offset=True).lenient


def test_nothing_is_read_during_a_capture_wherever_the_index_stands():
    table, index = r(3), t([1])
    with inbounds.guard():
        standin.State.capturing = True
        torch.take_along_dim(input=table, indices=index)
        table[index]
    assert not standin.State.waits


def test_a_meta_tensor_is_not_read_wherever_it_stands():
    with warnings.catch_warnings(), inbounds.guard():
        warnings.simplefilter("error")
        index = torch.zeros(2, dtype=torch.long, device="meta")
        assert torch.take_along_dim(input=torch.ones(3, device="meta"), indices=index).is_meta
        assert torch.ones(3, device="meta")[torch.tensor([9])].is_meta


@pytest.mark.parametrize("use", [lambda x, i: F.nll_loss(x, i), lambda x, i: x[i].sum()], ids=["loss", "index"])
def test_a_fault_in_backward_names_the_line_that_called_it(use):
    with pytest.raises(inbounds.OutOfBoundsError) as caught, inbounds.guard():
        labels = t([0, 1])
        loss = use(r(2, 3).requires_grad_(), labels)
        labels.data.fill_(3)
        loss.backward()
    assert (caught.value.path, caught.value.source, caught.value.value) == (__file__, "loss.backward()", 3)
    torch.standin.synchronize()


def test_a_sample_is_traced_through_workers_and_pinning():
    labels = torch.arange(64) % 3
    labels[37] = 3
    with pytest.raises(inbounds.OutOfBoundsError) as caught, inbounds.guard():
        for x, y in DataLoader(TensorDataset(torch.rand(64, 3), labels), 8, True, num_workers=1, pin_memory=True):
            F.cross_entropy(x.to(standin.DEVICE), y.to(standin.DEVICE))
    assert caught.value.sample == inbounds.Sample(37, None, "content")
