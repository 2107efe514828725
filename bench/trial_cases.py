"""The cases of `gpu_trial.py`: what the guard assumes about a device. Each takes no argument and returns a value."""

from __future__ import annotations

import os
from typing import Any, Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = os.environ.get("INBOUNDS_TRIAL_DEVICE", "cuda")
NAN = float("nan")

Case = Callable[[], Any]


class NotHere(Exception):
    """The device lacks what the case is about."""


def t(values: Any, dtype: Any = None) -> Tensor:
    return torch.tensor(values, dtype=dtype).to(DEVICE)


def r(*shape: int) -> Tensor:
    return torch.rand(*shape).to(DEVICE)


def on_cuda(case: Case) -> Case:
    def run() -> Any:
        if DEVICE != "cuda":
            raise NotHere
        return case()

    return run


def deterministic(case: Case) -> Case:
    def run() -> Any:
        torch.use_deterministic_algorithms(True)
        return case()

    return run


def healthy() -> Tensor:
    return F.cross_entropy(r(3, 3), t([0, 2, -100])) + r(5, 64)[t([-5, 4] * 20)].sum() + r(3).take(t([-3]))


def label_changed_before_backward() -> None:
    labels = t([0, 1])
    loss = F.cross_entropy(r(2, 3).requires_grad_(), labels)
    labels.data.fill_(3)
    loss.backward()


def buffer_refilled() -> None:
    ids, table = t([0, 1]), r(4, 4)
    for value in (1, 2, 4):
        F.embedding(ids.copy_(torch.tensor([0, value]), non_blocking=True), table)


def pinned_loader() -> None:
    labels = torch.arange(64) % 3
    labels[37] = 3
    for x, y in DataLoader(TensorDataset(torch.rand(64, 3), labels), 8, True, num_workers=1, pin_memory=True):
        with torch.autocast(DEVICE, torch.bfloat16):
            F.cross_entropy(x.to(DEVICE, non_blocking=True), y.to(DEVICE, non_blocking=True))


def side_stream() -> Tensor:
    with torch.cuda.stream(torch.cuda.Stream()):
        index = t([0])
        torch.cuda._sleep(200_000_000)
        return r(3)[index.add_(3)]


def sync_debug_mode() -> Tensor:
    x, index = r(3), t([3])
    torch.cuda.set_sync_debug_mode("error")
    try:
        return x[index]
    finally:
        torch.cuda.set_sync_debug_mode(0)


def graphed(step: Callable[[Tensor, Tensor], Tensor], later_id: int) -> Tensor:
    ids, table, graph = t([0, 1]), r(4, 4).requires_grad_(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        step(table, ids)
    torch.cuda.synchronize()

    with torch.cuda.graph(graph):
        result = step(table, ids)
    ids.fill_(later_id)
    graph.replay()
    return result


def cond_has_gradients() -> bool:
    layer = nn.Linear(2, 2).to(DEVICE)
    (torch.cond(t(True), lambda x: layer(x), lambda x: -layer(x), (r(2),)) + r(2).requires_grad_()).sum().backward()
    return layer.weight.grad is not None


def flex_bias_has_a_gradient() -> bool:
    from torch.nn.attention.flex_attention import flex_attention

    query, bias = r(1, 2, 128, 64).requires_grad_(), r(256).requires_grad_()
    output = torch.compile(flex_attention)(query, query, query, lambda score, b, h, i, j: score + bias[i - j + 128])
    output.square().sum().backward()
    return bias.grad is not None


def flex_in_a_model_peak_gibibytes() -> int:
    from torch.nn.attention.flex_attention import flex_attention

    query = r(1, 16, 8192, 64).bfloat16().requires_grad_()
    torch.compile(lambda x: flex_attention(x, x, x))(query).sum().backward()
    return int(torch.cuda.max_memory_allocated() >> 30)


def grouped_mm(last_offset: int) -> Tensor:
    return torch._grouped_mm(r(16, 16).bfloat16(), r(2, 16, 16).bfloat16().mT, t([8, last_offset], torch.int32))


# The slowest come first.
CASES: dict[str, Case] = {
    "flex_bias_has_a_gradient": on_cuda(flex_bias_has_a_gradient),
    "flex_in_a_model_peak_gibibytes": on_cuda(flex_in_a_model_peak_gibibytes),
    "cond_has_gradients": cond_has_gradients,
    "healthy": healthy,
    "cross_entropy": lambda: F.cross_entropy(r(2, 3), t([0, 3])),
    "cross_entropy_uint8": lambda: F.nll_loss(r(2, 3), t([0, 156], torch.uint8)),
    "cross_entropy_per_pixel": lambda: F.cross_entropy(r(1, 3, 1, 2), t([[[0, 255]]]), reduction="none"),
    "embedding_negative": lambda: F.embedding(t([-1] * 40), r(5, 64)),
    "embedding_int32": lambda: F.embedding(t([5], torch.int32), r(5, 64)),
    "gather_rows_negative": lambda: r(5, 64).gather(0, t([[-1]] * 40).expand(40, 64)),
    "index_from_host": lambda: r(5, 2)[[5]],
    "index_put_accumulate": lambda: r(5).index_put_((t([5]),), r(1), accumulate=True),
    "deterministic_index_add": deterministic(lambda: r(5).index_add_(0, t([-1]), r(1))),
    "deterministic_index_copy": deterministic(lambda: r(5).index_copy_(0, t([-1]), r(1))),
    "deterministic_scatter_add": deterministic(lambda: r(5).scatter_add_(0, t([-1]), r(1))),
    "sparse_negative": on_cuda(lambda: torch.eye(3).to_sparse().cuda().index_select(0, t([-1])).to_dense()),
    "one_hot": lambda: F.one_hot(t([4]), 4),
    "bce_nan": lambda: F.binary_cross_entropy(t([NAN] + [0.5] * 5000), r(5001)),
    "bce_nan_half": lambda: F.binary_cross_entropy(t([0.5, NAN], torch.half), r(2).half()),
    "bce_wrong_dtype": lambda: F.binary_cross_entropy(t([2.0, 0.5]), t([0, 1])),
    "bernoulli_nan": lambda: torch.bernoulli(t([0.5, NAN], torch.bfloat16)),
    "multinomial_nan": lambda: torch.multinomial(t([0.5, NAN]), 1),
    "multinomial_inf_replacing": lambda: torch.multinomial(t([0.5, float("inf")]), 4, True),
    "multinomial_zero_row_replacing": lambda: torch.multinomial(t([[0.0, 0.0], [1.0, 1.0]]), 4, True),
    "poisson_nan": lambda: torch.poisson(t([NAN])),
    "masked_scatter": lambda: r(3).masked_scatter(t([True] * 3), r(2)),
    "repeat_interleave": lambda: r(2).repeat_interleave(t([1, 2]), output_size=4),
    "assert_async": lambda: torch._assert_async(t(False), "planted"),
    "bag_last_offset": lambda: F.embedding_bag(t([1, 2, 3]), r(5, 2), t([0, 7])),
    "multilabel_margin": lambda: F.multilabel_margin_loss(r(1, 4), t([[4, -1, 0, 0]])),
    "multilabel_margin_after_the_end": lambda: F.multilabel_margin_loss(r(1, 4), t([[1, -1, 9, 0]])),
    "ctc_label": lambda: F.ctc_loss(r(6, 1, 4).log_softmax(2), t([[1, 4]]), [6], [2]),
    "grouped_mm_healthy": lambda: grouped_mm(16),
    "grouped_mm_offset": lambda: grouped_mm(32),
    "segment_reduce": lambda: torch.segment_reduce(r(4), "sum", lengths=t([4, -1]), unsafe=True),
    "sparse_csr": on_cuda(
        lambda: torch.sparse_csr_tensor(t([0, 1]), t([9]), r(1), (1, 2), check_invariants=True).shape
    ),
    "nested_embedding": on_cuda(lambda: F.embedding(torch.nested.nested_tensor([t([1, 9]), t([1])]), r(5, 2)).values()),
    "label_changed_before_backward": label_changed_before_backward,
    "buffer_refilled": buffer_refilled,
    "pinned_loader": pinned_loader,
    "side_stream": on_cuda(side_stream),
    "sync_debug_mode": on_cuda(sync_debug_mode),
    "graph_healthy": on_cuda(lambda: graphed(lambda w, i: torch.autograd.grad(w.index_select(0, i).sum(), w)[0], 2)),
    "graph_keyword_call": on_cuda(lambda: graphed(lambda w, i: torch.take_along_dim(input=w.detach(), indices=i), 2)),
    "graph_bad_replay": on_cuda(lambda: graphed(lambda w, i: F.embedding(i, w.detach()), 4)),
}

# The guard stops these on purpose, though some kernels go out of bounds without an assert.
SILENTLY_WRONG = {"multilabel_margin", "ctc_label", "segment_reduce", "grouped_mm_offset"}
# Here the guard can only say that it did not check.
UNCHECKED = {"graph_bad_replay"}
# PyTorch's own error must come through.
MALFORMED = {"bce_wrong_dtype"}
