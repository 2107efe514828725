"""A healthy run computes the same with the guard as without, however PyTorch is made to run it."""

import warnings
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from strict import strict_guard  # noqa: F401
from torch import nn

import inbounds

pytestmark = pytest.mark.skipif(torch.__version__ < "2.10", reason="these parts of torch are newer")

IDS = torch.tensor([[1, 2], [3, 0]])


def model():
    return nn.Sequential(nn.Embedding(4, 8), nn.Dropout(), nn.Linear(8, 4))


def trained(net, loss):
    loss.backward()
    gradients = [weight.grad for weight in net.parameters()]
    assert all(gradient is not None for gradient in gradients)
    return [whole(tensor) for tensor in (loss, *gradients)]


def whole(tensor):
    return (tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor.to_dense()).detach()


def loss_of(logits):
    return F.cross_entropy(logits.flatten(0, 1), IDS.flatten())


def cond():
    net = model().eval()
    return trained(net, loss_of(torch.cond(IDS.sum() > 0, lambda x: net(x), lambda x: -net(x), (IDS,))))


def compiled():
    net = model()
    return trained(net, loss_of(torch.compile(net, backend="eager", fullgraph=True)(IDS)))


def cond_within_compiled():
    net = model().eval()

    def either(x):
        return torch.cond(x.sum() > 0, lambda x: net(x), lambda x: -net(x), (x,))

    return trained(net, loss_of(torch.compile(either, backend="eager", fullgraph=True)(IDS)))


def exported():
    return torch.export.export(model().eval(), (IDS,), strict=True).module()(IDS)


def selective_checkpoint():
    from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

    def region(ids):
        picked = net(ids).take_along_dim(ids[..., None], 2)
        return (picked * F.one_hot(ids, 4)).sin().sum() + ids.max().item()

    net, aten = model(), torch.ops.aten
    saved = [aten.addmm.default, aten.gather.default, aten.aminmax.default, aten._local_scalar_dense.default]
    saving = partial(create_selective_checkpoint_contexts, saved)
    return trained(net, checkpoint(region, IDS, use_reentrant=False, context_fn=saving))


def per_sample_gradients():
    def loss(table, ids):
        return table[ids].take_along_dim(ids[:, None], 1).sum()

    encoded = torch.func.vmap(lambda ids: F.one_hot(ids, 4))(IDS)
    return encoded, torch.func.vmap(torch.func.grad(loss), (None, 0))(torch.rand(4, 4), IDS)


def nested(layout):
    net = nn.Embedding(4, 8)
    ids = torch.nested.nested_tensor([IDS[0], IDS[1, :1]], layout=layout)
    with torch.set_grad_enabled(layout == torch.jagged):
        values = net(ids).values()
    return trained(net, values.square().sum()) if values.requires_grad else values


def sparse():
    net = nn.Embedding(4, 4, sparse=True)
    coo = torch.sparse_coo_tensor(IDS, [1.0, 2.0], (4, 4)).index_select(0, torch.tensor([-1, -3]))
    csr = torch.sparse_csr_tensor([0, 1, 3], [3, 0, 2], [1.0, 2.0, 3.0], (2, 4), check_invariants=True)
    rows = net(IDS.flatten())
    return trained(net, (torch.sparse.mm(coo, rows) + csr @ rows).sum())


def renormed_from_the_end():
    return torch.embedding_renorm_(torch.ones(3, 2), torch.tensor([-1]), 1.0, 2.0)


def seen_by_a_subclass():
    seen = []

    class Watching(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function == DATA)
            return super().__torch_function__(function, types, args, kwargs)

    IDS.as_subclass(Watching).data  # noqa: B018
    return seen


DATA = torch.Tensor.data.__get__


def hold(run):
    torch.manual_seed(0)
    plain = run()

    torch.manual_seed(0)
    torch.compiler.reset()
    with warnings.catch_warnings(), inbounds.guard():
        warnings.filterwarnings("error", "inbounds")
        guarded = run()
    torch.testing.assert_close(guarded, plain, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "run",
    [
        cond,
        compiled,
        cond_within_compiled,
        exported,
        selective_checkpoint,
        per_sample_gradients,
        pytest.param(lambda: nested(torch.jagged), id="jagged"),
        pytest.param(lambda: nested(torch.strided), id="nested"),
        sparse,
        renormed_from_the_end,
        seen_by_a_subclass,
    ],
)
def test_the_result_is_the_same(run):
    hold(run)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_within_a_model", [False, True])
def test_flex_attention_keeps_its_compiler_and_the_gradient_of_its_bias(monkeypatch, is_within_a_model):
    from torch.nn.attention import flex_attention as flex

    # Training with it is for GPUs only. This lets the autograd code that all devices share run here.
    monkeypatch.setattr(flex, "_validate_device", lambda *args, **kwargs: None)
    graphs = []

    def compiler(graph, inputs):
        graphs.append(graph.code)
        return graph.forward

    def run():
        net, query = nn.ParameterList([torch.randn(32)]), torch.randn(1, 1, 16, 16, requires_grad=True)
        bias = net[0]
        attend = (lambda *args: flex.flex_attention(*args)) if is_within_a_model else flex.flex_attention
        output = torch.compile(attend, backend=compiler)(
            query, query, query, lambda s, b, h, i, j: s + bias[i - j + 16]
        )
        return trained(net, output.square().sum())

    hold(run)
    assert ["flex_attention" in graph for graph in graphs] == [True, True]


def test_code_that_was_compiled_before_a_block_is_checked_inside_it_only():
    net = torch.compile(nn.Embedding(2, 2), backend="eager", fullgraph=True)
    net(torch.tensor([1]))
    with pytest.raises(inbounds.OutOfBoundsError) as caught, inbounds.guard():
        net(torch.tensor([5]))
    assert caught.value.source == "net(torch.tensor([5]))"

    graphs = []
    torch.compile(lambda x: x + 1, backend=lambda graph, _: graphs.append(graph) or graph.forward)(IDS)
    assert len(graphs) == 1


def test_with_compile_left_on_the_guard_is_not_compiled_too():
    def step(x, ids):
        for _ in range(2):
            x = x[ids[0]].repeat(2, 1) + x[x > 0].sum() + F.one_hot(ids.flatten(), 4).data
            torch._dynamo.graph_break()
        return x.sort().values

    def graphs_of_a_step():
        graphs = []
        torch.compiler.reset()
        torch.compile(step, backend=lambda graph, _: graphs.append(graph) or graph.forward)(torch.ones(4, 4), IDS)
        return len(graphs)

    plain = graphs_of_a_step()
    with inbounds.guard(), torch.compiler.set_stance("default"):
        assert graphs_of_a_step() == plain


def test_a_strided_nested_lookup_is_checked():
    with pytest.raises(inbounds.OutOfBoundsError, match="id 9"), inbounds.guard():
        F.embedding(torch.nested.nested_tensor([torch.tensor([1, 9]), torch.tensor([1])]), torch.ones(5, 2))


@pytest.mark.parametrize(
    "rows, columns, value",
    [
        ([0, 1, 2], [0, 9], 9),
        ([0, 3, 2], [0, 1], 3),
        ([1, 1, 2], [0, 1], 1),
        ([0, 1, 1], [0, 1], 1),
        ([0, 2, 2], [1, 0], 0),
    ],
)
def test_each_invariant_of_a_checked_sparse_matrix(rows, columns, value):
    with pytest.raises(inbounds.OutOfBoundsError) as caught, inbounds.guard():
        torch.sparse_csr_tensor(rows, columns, [1.0, 2.0], (2, 3), check_invariants=True)
    assert caught.value.value == value


@pytest.fixture
def mesh():
    """Rank 0 of two. The other is faked, so a collective brings nothing, which is the same with the guard."""
    from torch.distributed.device_mesh import init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    yield init_device_mesh("cpu", (2,))
    torch.distributed.destroy_process_group()


def test_fsdp2(mesh):
    from torch.distributed.fsdp import fully_shard

    def run():
        net = fully_shard(model(), mesh=mesh)
        return trained(net, loss_of(net(IDS)))

    hold(run)


def tensor_parallel(mesh, ids=IDS, targets=IDS):
    from torch.distributed.tensor import Replicate, Shard, parallel

    plan = {
        "0": parallel.RowwiseParallel(input_layouts=Replicate()),
        "2": parallel.ColwiseParallel(output_layouts=Shard(-1), use_local_output=False),
    }
    net = parallel.parallelize_module(model(), mesh, plan)
    with parallel.loss_parallel():
        return trained(net, F.cross_entropy(net(ids.flatten()), targets.flatten()))


def test_tensor_parallelism(mesh):
    hold(partial(tensor_parallel, mesh))


@pytest.mark.parametrize("bad", ["ids", "targets"])
def test_an_index_that_no_rank_owns_is_a_warning(mesh, bad):
    with pytest.warns(RuntimeWarning, match="index 4 does not fit a dimension of size 4"), inbounds.guard():
        tensor_parallel(mesh, **{bad: IDS + 1})
