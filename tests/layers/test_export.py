"""`torch.export`, ONNX, `torch.jit.trace` and `torch.compile(fullgraph=True)`."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import onnxruntime
import pytest
import torch
from torch.export import Dim
from torch.testing import assert_close

from tests.graphs import messy_edges, output_and_gradients
from tests.layers.traced_cases import CASES, WIDTH, SideBySide, inputs, is_on_kernels, network
from vicinal import Graph, InputError, nn, ops
from vicinal.graph.graph import only_adjacency, ordinary_graph
from vicinal.models import GNN

pytestmark = [
    pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
    pytest.mark.filterwarnings("ignore:.*axis name"),
]

NODES = Dim("nodes")
EDGES = Dim("edges")
SHAPES = {0: NODES}, {1: EDGES}, {0: EDGES}, {0: EDGES}
NAMES = ["x", "edge_index", "edge_weight", "edge_attr"]


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def assert_matches_on_other_graphs(exported, module):
    for other in inputs(300, 400), inputs(7, 0):
        assert_close(exported(*other), module(*other), rtol=0, atol=1e-5)


def test_onnx():
    module = SideBySide("gcn weighted", "sage", "gat", "gin")
    program = torch.onnx.export(
        module.eval(), inputs(), dynamic_shapes=SHAPES, input_names=NAMES, verbose=False
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())

    def run(*tensors):
        feed = {name: each.numpy() for name, each in zip(NAMES, tensors, strict=True)}
        return tuple(map(torch.from_numpy, session.run(None, feed)))

    assert_matches_on_other_graphs(run, module)


def test_export():
    names = "gatv2", "gine", "transformer", "message", "cheb", "primitives", "sage network"
    module = SideBySide(*names).eval()
    program = torch.export.export(module, inputs(), dynamic_shapes=SHAPES, strict=False)
    assert_matches_on_other_graphs(program.module(), module)


def test_strict_export():
    module = CASES["gcn weighted"]()
    program = torch.export.export(module, inputs(), dynamic_shapes=SHAPES, strict=True)
    assert_matches_on_other_graphs(program.module(), module)


def test_each_kind_of_layer_compiles_as_one_graph():
    names = "sage pool", "gatv2", "gine", "transformer", "message", "cheb", "gin network"
    module = SideBySide(*names).eval()
    arguments = inputs()
    compiled = torch.compile(module, fullgraph=True, backend="eager")
    assert_close(compiled(*arguments), module(*arguments))


def test_jit_trace():
    module = SideBySide(*CASES).eval()
    assert_matches_on_other_graphs(torch.jit.trace(module, inputs(), check_trace=False), module)


def test_the_legacy_onnx_exporter_is_refused():
    with pytest.raises(InputError, match="dynamo=True"):
        torch.onnx.export(CASES["gcn"](), inputs(), io.BytesIO(), dynamo=False)


class Bipartite(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.sage = nn.SAGEConv((WIDTH, 2), 3)
        self.gat = nn.GATConv((WIDTH, 2), 3)

    def forward(self, sources, destinations, edges):
        pair = sources, destinations
        return self.sage(pair, edges), self.gat(pair, edges, return_attention_weights=True)


def test_either_side_of_a_bipartite_graph_may_be_the_larger():
    def pair(sources, destinations):
        edges = messy_edges(sources, destinations, 2 * sources)
        return torch.randn(sources, WIDTH), torch.randn(destinations, 2), edges

    module = Bipartite()
    example = pair(30, 9)
    other = pair(12, 40)
    shapes = {0: Dim.DYNAMIC}, {0: Dim.DYNAMIC}, {1: Dim.DYNAMIC}
    program = torch.export.export(module, example, dynamic_shapes=shapes)
    assert_close(program.module()(*other), module(*other))
    assert_close(torch.jit.trace(module, example)(*other), module(*other))


class Holding(torch.nn.Module):
    """Holds a batch, a graph that comes sorted, and a typed graph."""

    def __init__(self):
        super().__init__()
        self.batch = Graph.batch(Graph.from_edge_index(messy_edges(n, n, 20), n) for n in (13, 10))
        self.sorted = ordinary_graph(only_adjacency(self.batch).sorted().adjacency)
        self.buys = "user", "buys", "item"
        knows = "user", "knows", "user"
        edges = {self.buys: messy_edges(13, 10, 20), knows: messy_edges(13, 13, 20)}
        self.typed = Graph.from_relations(edges, {"user": 13, "item": 10})
        self.cheb = nn.ChebConv(WIDTH, WIDTH, 2, normalization=None)
        self.gcn = nn.GCNConv(WIDTH, WIDTH)
        self.relational = nn.RelationalConv(
            {self.buys: nn.GCNConv(WIDTH, 2), knows: nn.SAGEConv(WIDTH, 2)}
        )
        self.head = nn.GraphHead(2, 3, pool="attention")

    def forward(self, x, weight):
        h = self.gcn(self.cheb(x, self.batch), self.sorted)
        h = self.relational(h, self.typed, edge_weight={self.buys: weight})
        return self.head(h, self.batch)


@pytest.mark.parametrize("strict", [False, True])
def test_held_graphs_export_and_then_still_run_on_the_kernels(strict):
    module = Holding()
    example = torch.randn(23, WIDTH), torch.rand(25)
    program = torch.export.export(module, example, strict=strict)
    other = torch.randn(23, WIDTH), torch.rand(25)
    eager = module(*other)
    assert type(eager) is torch.Tensor
    assert is_on_kernels(eager)
    assert_close(program.module()(*other), eager)


def test_another_thread_keeps_the_kernels_during_an_export():
    x, edges, _, _ = inputs()
    results = []

    class Waiting(torch.nn.Module):
        def forward(self, y):
            with ThreadPoolExecutor(1) as pool:
                results.append(pool.submit(ops.aggregate, x, edges).result())
            return y + 1

    x.requires_grad_()
    torch.export.export(Waiting(), (torch.ones(2),), strict=False)
    assert is_on_kernels(results[0])


def test_training_in_one_compiled_graph():
    module = network(
        "gat", heads=2, norm="batch", residual="linear", num_layers=1, output_linear=True
    )
    arguments = inputs()
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    parameters = list(module.parameters())
    found = output_and_gradients(lambda: compiled(*arguments), parameters)
    assert module.layer.norms[0].num_batches_tracked == 1
    assert_close(found, output_and_gradients(lambda: module(*arguments), parameters))


def test_compiled_dropout_draws_new_masks_and_backpropagates_through_them():
    x, edges, _, _ = inputs(200)
    layer = nn.GCNConv(WIDTH, 8)
    dropout = ops.Activation(dropout=0.25)
    compiled = torch.compile(
        lambda: layer(x, edges, activation=dropout), fullgraph=True, backend="aot_eager"
    )
    out = compiled()
    scale = (out != 0) / 0.75
    assert 0.2 < (out == 0).float().mean() < 0.3
    assert_close(out, layer(x, edges) * scale)
    assert_close(torch.autograd.grad(out.sum(), layer.bias)[0], scale.sum(0))
    assert not torch.equal(out, compiled())


def test_only_fullgraph_leaves_the_kernels():
    x, edges, _, _ = inputs()
    model = GNN("gcn", WIDTH, 4, 2)
    for fullgraph in False, True:
        torch.compiler.reset()
        out = torch.compile(model, fullgraph=fullgraph, backend="eager")(x, edges)
        assert is_on_kernels(out) != fullgraph
        assert_close(out, model(x, edges))


def test_the_compiler_passes_on_a_refusal():
    x, edges, _, _ = inputs()
    layer = nn.FixedPointConv(WIDTH, 2)
    with pytest.raises(Exception, match="A fixed point cannot be exported"):
        torch.compile(layer, fullgraph=True, backend="eager")(x, edges)


def test_layers_do_not_import_the_compiler():
    program = (
        "import sys, torch, vicinal\n"
        "vicinal.models.GNN('mlp', 2, 2, 2)(torch.ones(2, 2), vicinal.Graph.from_edge_index("
        "torch.tensor([[0], [1]])))\n"
        "assert not {'torch._dynamo', 'torch.onnx'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
