"""What has passed is not read again, and what has changed is."""

import pytest
import standin
import torch
import torch.nn.functional as F
from on_stops import fresh_device, r, t  # noqa: F401
from strict import strict_guard  # noqa: F401
from torch.utils._pytree import tree_map

import inbounds


def waits():
    return sum(standin.State.waits.values())


def test_an_unchanged_index_is_read_once_and_held_against_each_bound():
    with inbounds.guard():
        ids = t([0, 4])
        for _ in range(5):
            r(5, 2).requires_grad_()[ids].sum().backward()
        assert waits() == 1

        with pytest.raises(inbounds.OutOfBoundsError):
            F.embedding(ids, r(4, 2))


def test_an_ignored_target_is_not_ignored_by_the_next_op():
    with inbounds.guard():
        labels = t([0, -100])
        F.cross_entropy(r(2, 3), labels)
        with pytest.raises(inbounds.OutOfBoundsError):
            F.embedding(labels, r(3, 2))


def test_another_slice_of_the_same_tensor_is_read():
    with inbounds.guard():
        ids = t([0, 1, 9, 0])
        F.embedding(ids[:2], r(3, 2))
        with pytest.raises(inbounds.OutOfBoundsError):
            F.embedding(ids[2:], r(3, 2))


WRITES = {
    "in place": lambda ids: ids.add_(9),
    "through a view": lambda ids: ids[1:].fill_(9),
    "through detach": lambda ids: ids.detach().fill_(9),
    "as out": lambda ids: torch.add(ids, 9, out=ids),
    "through data": lambda ids: ids.data.copy_(t([0, 9])),
    "new data": lambda ids: setattr(ids, "data", t([0, 9])),
    "set_": lambda ids: ids.set_(t([0, 9])),
    "swap": lambda ids: torch.utils.swap_tensors(ids, t([0, 9])),
}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", WRITES)
def test_a_write_is_noticed(name, mode):
    with mode(), inbounds.guard():
        ids = t([0, 1])
        F.embedding(ids, r(3, 2))
        WRITES[name](ids)
        with pytest.raises(inbounds.OutOfBoundsError):
            F.embedding(ids, r(3, 2))


def test_a_write_through_an_alias_older_than_the_guard_is_noticed():
    ids = t([0, 1])
    alias = ids.data
    with inbounds.guard():
        F.embedding(ids, r(3, 2))
        alias.fill_(9)
        with pytest.raises(inbounds.OutOfBoundsError):
            F.embedding(ids, r(3, 2))


def test_a_write_between_two_blocks_is_noticed():
    ids = t([0, 1])
    with inbounds.guard():
        F.embedding(ids, r(3, 2))
    ids.data.fill_(9)
    with pytest.raises(inbounds.OutOfBoundsError), inbounds.guard():
        F.embedding(ids, r(3, 2))


def test_a_buffer_that_a_custom_kernel_fills_stops_being_trusted():
    buffer = t([0, 0])
    with pytest.raises(inbounds.OutOfBoundsError) as caught, inbounds.guard():
        for label in (0, 1, 2, 9):
            standin.on_host(buffer).fill_(label)
            F.cross_entropy(F.embedding(buffer, r(3, 2)), t([0, 1]))
    assert caught.value.value == 9


def test_a_write_by_a_graph_is_noticed(monkeypatch):
    ids = t([0, 1])
    graph = type("Graph", (), {"replay": lambda self: standin.on_host(ids).fill_(9)})
    monkeypatch.setattr(torch.cuda, "CUDAGraph", graph)
    with inbounds.guard():
        F.embedding(ids, r(3, 2))
        with pytest.warns(RuntimeWarning, match="graph replay"):
            graph().replay()
        with pytest.raises(inbounds.OutOfBoundsError):
            F.embedding(ids, r(3, 2))


class Wrapper(torch.Tensor):
    def __new__(cls, wrapped):
        wrapper = torch.Tensor._make_wrapper_subclass(cls, wrapped.shape, dtype=wrapped.dtype, device=wrapped.device)
        wrapper.wrapped = wrapped
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, op, types, args, kwargs=None):
        return op(*tree_map(lambda value: getattr(value, "wrapped", value), args), **(kwargs or {}))


def test_a_write_inside_a_tensor_subclass_is_noticed():
    with inbounds.guard():
        ids = Wrapper(t([0, 1]))
        F.embedding(ids, r(3, 2))
        ids.fill_(9)
        with pytest.raises(inbounds.OutOfBoundsError):
            F.embedding(ids, r(3, 2))


def test_a_sort_needs_no_reading_and_is_still_held_against_the_bound():
    with inbounds.guard():
        order = r(4).sort().indices
        r(4)[order]
        assert waits() == 0
        with pytest.raises(inbounds.OutOfBoundsError):
            r(3)[order]
