"""Holds every rule against a seeded sample of PyTorch's own test inputs, with the CPU's kernels as the judge."""

import os
import random
import warnings
from contextlib import ExitStack

import pytest
import torch
from strict import strict_guard  # noqa: F401
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

import inbounds
from inbounds._runtime import hooks, ops

SAMPLES = int(os.environ.get("INBOUNDS_TEST_SAMPLES", "12"))

# Each OpInfo, and the guarded ops that its samples reach.
REACHES = {
    "__getitem__": ["index"],
    "bernoulli": ["bernoulli"],
    "gather": ["gather"],
    "index_add": ["index_add"],
    "index_copy": ["index_copy"],
    "index_fill": ["index_fill"],
    "index_put": ["_index_put_impl"],
    "index_reduce": ["index_reduce"],
    "index_select": ["index_select"],
    "masked_scatter": ["masked_scatter"],
    "multinomial": ["multinomial"],
    "nn.functional.binary_cross_entropy": ["binary_cross_entropy"],
    "nn.functional.binary_cross_entropy_with_logits": ["binary_cross_entropy_with_logits"],
    "nn.functional.cross_entropy": ["nll_loss_forward"],
    "nn.functional.ctc_loss": ["_ctc_loss"],
    "nn.functional.embedding": ["embedding", "embedding_renorm"],
    "nn.functional.embedding_bag": ["_embedding_bag_forward_only"],
    "nn.functional.max_unpool2d": ["max_unpool2d"],
    "nn.functional.max_unpool3d": ["max_unpool3d"],
    "nn.functional.multi_margin_loss": ["multi_margin_loss"],
    "nn.functional.multilabel_margin_loss": ["multilabel_margin_loss_forward"],
    "nn.functional.nll_loss": ["nll_loss_forward", "nll_loss2d_forward"],
    "nn.functional.one_hot": ["one_hot"],
    "put": ["put"],
    "repeat_interleave": ["repeat_interleave"],
    "scatter": ["scatter"],
    "scatter_add": ["scatter_add"],
    "scatter_reduce": ["scatter_reduce"],
    "_segment_reduce": ["segment_reduce"],
    "take": ["take"],
    "take_along_dim": ["take_along_dim"],
}
# These have no OpInfo that runs on a CPU, and have cases of their own or share another op's rule.
WITHOUT_OPINFO = {
    *("_assert_async", "poisson", "sparse_coo_tensor", "_validate_compressed_sparse_indices"),
    *("_grouped_mm", "_scaled_grouped_mm", "_cudnn_ctc_loss", "miopen_ctc_loss"),
    *("_embedding_bag", "nll_loss_backward", "nll_loss2d_backward"),
}
# The CPU's kernel is no judge here: it lets a bad value through, or reads out of bounds.
UNJUDGED = {
    "nn.functional.binary_cross_entropy_with_logits",
    "nn.functional.ctc_loss",
    "_segment_reduce",
    "take_along_dim",
}
PROBABILITIES = {"bernoulli", "multinomial", "nn.functional.binary_cross_entropy"}


def test_every_guarded_op_is_accounted_for():
    guarded = {name.rstrip("_") for name in ops.ATEN} | {entry.name for entry in ops.COMPOSITE}
    assert guarded == WITHOUT_OPINFO.union(*REACHES.values())


def calls(name):
    """Each as a function, and its arguments."""
    torch.manual_seed(0)
    dtype = torch.long if name.endswith("one_hot") else torch.float
    # An OpInfo holds the function as it was before the guard wrapped it.
    wrapped = {entry.name: entry.owner for entry in ops.COMPOSITE if entry.owner is not torch.Tensor}
    short = name.split(".")[-1]

    def as_it_is_now(*args, **kwargs):
        return getattr(wrapped[short], short)(*args, **kwargs)

    found = [
        (as_it_is_now if short in wrapped else info.op, ((sample.input, *sample.args), sample.kwargs))
        for info in op_db
        if info.name == name
        for sample in info.sample_inputs("cpu", dtype)
    ]
    return random.Random(0).sample(found, min(SAMPLES, len(found)))


def run(function, arguments):
    args, kwargs = tree_map(lambda value: value.clone() if isinstance(value, torch.Tensor) else value, arguments)
    torch.manual_seed(0)
    return function(*args, **kwargs)


def judged(function, arguments):
    """Whether the kernel refused, and what each rule said beforehand, as it would on a device."""
    said = {}

    def intercept(op, kernel, args, kwargs):
        name = op.name[len("aten::") :].rstrip("_")
        if name not in said and not any(said.values()):
            said[name] = None
            said[name] = op.rule(*args, **kwargs)
        return kernel(*args, **kwargs)

    listeners.append(intercept)
    try:
        run(function, arguments)
    except (IndexError, RuntimeError):
        return True, said
    finally:
        listeners.clear()
    return False, said


listeners = []


@pytest.fixture
def hooked():
    with ExitStack() as undo:
        hooks.install(lambda op, kernel, a, k: listeners[0](op, kernel, a, k) if listeners else kernel(*a, **k), undo)
        yield


def corrupted(name, arguments, draw):
    """The same arguments, with one value changed to one near a bound."""
    values, structure = tree_flatten(arguments)
    tensors = [(n, value) for n, value in enumerate(values) if isinstance(value, torch.Tensor) and value.numel()]
    if name in PROBABILITIES:
        tensors, candidates = tensors[:1], [-0.5, 0.0, 1.0, 1.5, float("nan")]
    else:
        sides = [side for _, tensor in tensors for side in (*tensor.shape, tensor.numel())]
        candidates = [-1, *(side * sign - less for side in sides for sign in (1, -1) for less in (0, 1))]
        tensors = [(n, tensor) for n, tensor in tensors if tensor.dtype in (torch.int64, torch.int32, torch.bool)][:1]
    if not tensors:
        return None

    position, tensor = tensors[0]
    values[position] = tensor.clone(memory_format=torch.contiguous_format)
    if tensor.dtype == torch.bool:
        values[position].fill_(True)
    else:
        values[position].view(-1)[draw.randrange(tensor.numel())] = draw.choice(candidates)
    return tree_unflatten(values, structure)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", REACHES)
def test_a_valid_input_gives_the_same_result(name):
    sample = calls(name)
    plain = [run(*call) for call in sample]
    with warnings.catch_warnings(), inbounds.guard():
        # Some of these samples have targets outside 0 to 1, or read labels that are not there.
        warnings.filterwarnings("ignore" if name in UNJUDGED else "error", "inbounds")
        guarded = [run(*call) for call in sample]
    torch.testing.assert_close(guarded, plain, rtol=0, atol=0, equal_nan=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", REACHES)
def test_a_rule_stops_just_what_the_kernel_refuses(name, hooked):
    draw, reached, refusals = random.Random(0), set(), 0
    for function, arguments in calls(name):
        changed = [] if name in UNJUDGED else [corrupted(name, arguments, draw) for _ in range(4)]
        for given in filter(None, [arguments, *changed]):
            is_refused, said = judged(function, given)
            assert any(violation and not violation.lenient for violation in said.values()) == is_refused, (given, said)
            reached.update(said)
            refusals += is_refused

    assert reached >= set(REACHES[name])
    assert refusals or name in {*UNJUDGED, "masked_scatter"}
