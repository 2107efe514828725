"""Holds each precondition against the real op on the CPU."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from strict import strict_guard  # noqa: F401

import inbounds

OLD = torch.__version__.startswith("1.")


def grid(*shape):
    return torch.rand(*shape) + 0.1


def assign(target, key):
    target[key] = 1.0


# Each takes three indices, for a dimension of size 4.
INDEXED = {
    "cross_entropy": lambda i: F.cross_entropy(grid(3, 4), i),
    "ignore_index": lambda i: F.cross_entropy(grid(3, 4), i, ignore_index=5, reduction="none"),
    "spatial": lambda i: F.nll_loss(grid(1, 4, 1, 3), i.view(1, 1, 3), ignore_index=-1),
    "multi_margin": lambda i: F.multi_margin_loss(grid(3, 4), i),
    "multilabel_margin": lambda i: F.multilabel_margin_loss(grid(1, 4), torch.cat([i, i[:1]]).view(1, 4)),
    "one_hot": lambda i: F.one_hot(i, 4),
    "one_hot inferred": lambda i: F.one_hot(i),
    "index": lambda i: grid(4, 2)[i],
    "index later": lambda i: grid(2, 9, 4)[1, ..., i],
    "index list": lambda i: grid(9, 4)[None, 2:5, i.tolist()],
    "index after mask": lambda i: grid(3, 1, 4)[torch.ones(3, 1, dtype=torch.bool), i],
    "index empty": lambda i: grid(4, 2)[i.view(3, 1), torch.zeros(0, dtype=torch.long)],
    "assign": lambda i: assign(grid(2, 4), (slice(None), i)),
    "index_put": lambda i: grid(4).index_put((i,), grid(3), accumulate=True),
    "index_fill": lambda i: grid(2, 4).index_fill(1, i, 0.0),
    "take": lambda i: grid(2, 2).take(i),
    "put": lambda i: grid(2, 2).put_(i, grid(3)),
    "embedding": lambda i: F.embedding(i, grid(4, 2), padding_idx=-1),
    "embedding max_norm": lambda i: F.embedding(i, grid(4, 2), max_norm=1.0),
    "embedding_bag": lambda i: F.embedding_bag(i, grid(4, 2), torch.tensor([0, 1]), mode="sum"),
    "index_select": lambda i: grid(2, 4).index_select(-1, i),
    "index_add": lambda i: grid(4, 2).index_add_(0, i, grid(3, 2)),
    "index_copy": lambda i: grid(4, 2).index_copy(0, i, grid(3, 2)),
    "gather": lambda i: grid(1, 4).gather(1, i.view(1, 3)),
    "gather out": lambda i: torch.gather(grid(4), 0, i, out=torch.empty(3)),
    "scatter": lambda i: grid(4).scatter(0, i, 1.0),
    "scatter_add": lambda i: grid(4).scatter_add_(0, i, grid(3)),
    "max_unpool": lambda i: F.max_unpool1d(grid(1, 1, 3), i.view(1, 1, 3), 2, stride=1),
    "masked_scatter": lambda i: grid(3).masked_scatter(i > 0, grid(2)),
    "repeat_interleave": lambda i: grid(3).repeat_interleave(i),
    "assert_async": lambda i: torch._assert_async(i[0]),
}
if not OLD:
    INDEXED["scatter_reduce"] = lambda i: grid(4).scatter_reduce(0, i, grid(3), "amax")
    INDEXED["index_reduce"] = lambda i: grid(4, 2).index_reduce_(0, i, grid(3, 2), "prod")
    INDEXED["output_size"] = lambda i: torch.repeat_interleave(i.abs(), output_size=4)

VALUED = {
    "bce input": lambda p: F.binary_cross_entropy(p, torch.zeros(3)),
    "bernoulli": lambda p: torch.bernoulli(p),
    "bernoulli_": lambda p: torch.empty(3).bernoulli_(p),
    "multinomial": lambda p: torch.multinomial(p, 1),
    "multinomial replacement": lambda p: torch.multinomial(p, 2, replacement=True),
    "poisson": lambda p: torch.poisson(p),
}
if not OLD:
    VALUED["bce target"] = lambda p: F.binary_cross_entropy(torch.full((3,), 0.5), p)


def raised_by(op, argument):
    try:
        op(argument)
    except (IndexError, RuntimeError) as error:
        return error
    return None


def hold(op, rows, dtype):
    arguments = [torch.tensor(row, dtype=dtype) for row in rows]
    real = [raised_by(op, argument) is not None for argument in arguments]
    with inbounds.guard():
        guarded = [raised_by(op, argument) for argument in arguments]
    for row, fails, error in zip(rows, real, guarded):
        assert isinstance(error, inbounds.OutOfBoundsError) if fails else error is None, (row, error)


def rows_of(values):
    return st.lists(st.lists(values, min_size=3, max_size=3), min_size=15, max_size=15)


PROPERTY = settings(max_examples=8, deadline=None, derandomize=True, database=None)


@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("name", INDEXED)
@PROPERTY
@given(rows=rows_of(st.one_of(st.integers(0, 3), st.integers(-5, 5))))
def test_the_guard_stops_exactly_the_indices_that_pytorch_refuses(name, rows):
    hold(INDEXED[name], rows, torch.long)


@pytest.mark.parametrize("name", VALUED)
@PROPERTY
@given(rows=rows_of(st.sampled_from([0.0, 0.0, 0.25, 0.5, 1.0, 1.5, -0.5, float("nan")])))
def test_the_guard_stops_exactly_the_values_that_pytorch_refuses(name, rows):
    hold(VALUED[name], rows, torch.float)


LET_THROUGH = {
    "logits": lambda: F.binary_cross_entropy_with_logits(grid(2), torch.tensor([0.0, 255.0])),
    "ctc": lambda: F.ctc_loss(grid(5, 2, 4), torch.tensor([[4, 9], [1, 2]]), [5, 5], [1, 2]),
    "sparse": lambda: torch.sparse_coo_tensor([[0, 7]], [1.0, 2.0], (4,)),
    "take_along_dim": lambda: grid(4).take_along_dim(torch.tensor([9]), dim=0),
}


@pytest.mark.parametrize("name", LET_THROUGH)
def test_what_pytorch_lets_through_is_a_warning(name):
    silent = raised_by(lambda _: LET_THROUGH[name](), None) is None
    with warnings.catch_warnings(record=True) as caught, inbounds.guard():
        warnings.simplefilter("always")
        error = raised_by(lambda _: LET_THROUGH[name](), None)
    warned = any("inbounds" in str(warning.message) for warning in caught)
    assert (warned, type(error)) == ((True, type(None)) if silent else (False, inbounds.OutOfBoundsError))
