"""Node sets and the relations between them."""

import operator
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph.adjacency import Adjacency, run_numbers
from vicinal.graph.edge_list import EdgeList
from vicinal.graph.tracing import is_traced, refuse_tracing

if TYPE_CHECKING:
    from vicinal.graph.block import Block


class Relation(NamedTuple):
    source: str
    name: str
    destination: str


ORDINARY = Relation("node", "edge", "node")
BIPARTITE = Relation("source", "edge", "destination")

# `vicinal.read` takes these libraries' graphs.
_GRAPH_LIBRARIES = {"networkx": "NetworkX", "scipy": "SciPy", "torch_geometric": "PyG"}


class Graph:
    """A graph's nodes and arcs, without any features. It cannot be changed.

    A graph has named types of node, and relations between them. An ordinary graph has one of each,
    and a batch of graphs is a graph too. It caches what layers derive from it, so build it once.
    Build it with its class methods, since the constructor is internal.
    """

    def __init__(
        self, node_sets: Mapping[str, Tensor], relations: Mapping[Relation, Adjacency]
    ) -> None:
        self._node_sets = dict(node_sets)  # each set's node count in each graph of the batch
        self._relations = dict(relations)
        # A tracer cannot read numbers out of tensors.
        self._counts = {name: int(sizes.sum()) for name, sizes in node_sets.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Count the nodes again, since a pickle from version 0.1.0 has no counts."""
        Graph.__init__(self, state["_node_sets"], state["_relations"])

    @classmethod
    def from_edge_index(
        cls,
        edge_index: Tensor,
        num_nodes: int | tuple[int, int] | None = None,
        *,
        batch: Tensor | None = None,
    ) -> "Graph":
        """Build a graph of the arcs `edge_index[0] → edge_index[1]`, exactly as they are given.

        Args:
            edge_index: The arcs' sources and destinations, as `[2, edges]` integers. List an
                undirected edge both ways.
            num_nodes: The number of nodes, or for a bipartite graph a `(sources, destinations)`
                pair. By default, it is the length of `batch`, or else the largest index plus 1.
            batch: The number of each node's graph, as `[nodes]` integers in ascending order.

        Returns:
            The graph.
        """
        _refuse_traced_building()
        sources, destinations = split_edge_index(edge_index)
        if isinstance(num_nodes, tuple | list):
            if batch is not None:
                raise InputError("A bipartite graph takes no `batch`.")
            columns, rows = map(operator.index, num_nodes)
            sets = {"source": torch.tensor([columns]), "destination": torch.tensor([rows])}
            return cls(sets, {BIPARTITE: Adjacency.checked(sources, destinations, (rows, columns))})
        if num_nodes is None and batch is not None:
            num_nodes = len(batch)
        elif num_nodes is None:
            num_nodes = int(max(sources.max(), destinations.max())) + 1 if len(sources) else 0
        num_nodes = operator.index(num_nodes)
        adjacency = Adjacency.checked(sources, destinations, (num_nodes, num_nodes))
        sizes = None if batch is None else batch_sizes(batch, num_nodes, adjacency)
        return ordinary_graph(adjacency, sizes)

    @classmethod
    def from_relations(
        cls, edges: Mapping[tuple[str, str, str], Tensor], num_nodes: Mapping[str, int]
    ) -> "Graph":
        """Build a graph that has types of node and of edge.

        Args:
            edges: A `[2, edges]` tensor for each `(source type, name, destination type)`. Nodes are
                numbered from 0 within their type.
            num_nodes: The number of nodes of each type. Features stack the types in this order.

        Returns:
            The graph.
        """
        _refuse_traced_building()
        relations = {}
        for (source, name, destination), edge_index in edges.items():
            for unknown in {source, destination} - num_nodes.keys():
                raise InputError(f"num_nodes does not count the type {unknown!r}.")
            shape = operator.index(num_nodes[destination]), operator.index(num_nodes[source])
            arcs = Adjacency.checked(*split_edge_index(edge_index), shape)
            relations[Relation(source, name, destination)] = arcs
        return typed_graph(num_nodes, relations)

    @classmethod
    def batch(cls, graphs: Iterable["Graph"]) -> "Graph":
        """Put graphs side by side, as one graph that remembers which nodes are whose.

        Args:
            graphs: Graphs without types. Their nodes and edges keep the order that is given.

        Returns:
            The batch.
        """
        _refuse_traced_building()
        graphs = list(graphs)
        if not graphs:
            raise InputError("A batch needs at least one graph.")
        for graph in graphs:
            if not isinstance(graph, Graph):
                raise not_a_graph(graph, "Each graph of a batch must be a vicinal.Graph")
        sizes = torch.cat([graph_sizes(graph) for graph in graphs])
        start = 0
        shifted = []
        for graph in graphs:
            shifted.append(graph.edge_index + start)
            start += graph.num_nodes
        sources, destinations = torch.cat(shifted, dim=1)
        return ordinary_graph(Adjacency(sources, destinations, (start, start)), sizes)

    @property
    def num_nodes(self) -> int:
        """The number of nodes, of all types and in all the graphs of a batch."""
        return sum(self._counts.values())

    @property
    def num_edges(self) -> int:
        """The number of arcs, so an edge that is listed both ways counts twice."""
        return sum(adjacency.num_arcs for adjacency in self._relations.values())

    @property
    def num_graphs(self) -> int:
        """The number of graphs in the batch, which is 1 for a single graph."""
        return len(next(iter(self._node_sets.values())))

    @property
    def relations(self) -> list[tuple[str, str, str]]:
        """Each relation as `(source type, name, destination type)`, as `GNN` takes them."""
        return [(source, name, destination) for source, name, destination in self._relations]

    @property
    def edge_index(self) -> Tensor:
        """A copy of the arcs as `[2, edges]`, for a graph that has one relation."""
        adjacency = only_adjacency(self)
        return (EdgeList.of(adjacency) if is_traced() else adjacency).edge_index()

    @property
    def edge_index_dict(self) -> dict[tuple[str, str, str], Tensor]:
        """A copy of each relation's arcs as `[2, edges]`, with nodes numbered within their type."""
        arcs = (adjacency.edge_index() for adjacency in self._relations.values())
        return dict(zip(self.relations, arcs, strict=True))

    def to(self, device: torch.device | str) -> "Graph":
        """Move the graph to a device.

        Args:
            device: The device, such as `"cuda"`.

        Returns:
            A graph with the same arcs on that device.
        """
        return Graph(self._node_sets, {key: a.to(device) for key, a in self._relations.items()})

    def __repr__(self) -> str:
        graphs = f", num_graphs={self.num_graphs}" if self.num_graphs > 1 else ""
        return f"Graph(num_nodes={self.num_nodes}, num_edges={self.num_edges}{graphs})"


def _refuse_traced_building() -> None:
    refuse_tracing("Building a Graph", "Build it beforehand, or give the [2, edges] tensor itself.")


def ordinary_graph(adjacency: Adjacency, sizes: Tensor | None = None) -> Graph:
    sizes = torch.tensor([adjacency.num_sources]) if sizes is None else sizes
    return Graph({ORDINARY.source: sizes}, {ORDINARY: adjacency})


def typed_graph(counts: Mapping[str, int], relations: Mapping[Relation, Adjacency]) -> Graph:
    return Graph({name: torch.tensor([count]) for name, count in counts.items()}, relations)


def node_counts(graph: Graph) -> dict[str, int]:
    if not isinstance(graph, Graph):
        raise InputError("Typed layers need a graph from Graph.from_relations.")
    return dict(graph._counts)


def relations_of(graph: Graph) -> dict[Relation, Adjacency]:
    return graph._relations


def only_adjacency(graph: "Graph | Block") -> Adjacency:
    if len(graph._relations) != 1:
        raise InputError(
            "This needs a graph with one relation. For several, wrap a layer in RelationalConv, "
            "or take one relation's arcs from the graph's edge_index_dict."
        )
    (adjacency,) = graph._relations.values()
    return adjacency


def graph_sizes(graph: Graph) -> Tensor:
    """The number of nodes in each graph of a batch."""
    if len(graph._node_sets) != 1:
        raise InputError("This needs a graph with one kind of node, not a bipartite one.")
    return next(iter(graph._node_sets.values()))


def membership(graph: Graph) -> Adjacency:
    """An arc from each node to its graph."""
    adjacency = only_adjacency(graph)
    if is_traced():
        index = run_numbers(graph_sizes(graph).to(adjacency.device), graph.num_nodes)
        return EdgeList.of_segments(index, graph.num_graphs)

    def build() -> Adjacency:
        index = torch.repeat_interleave(graph_sizes(graph).to(adjacency.device))
        nodes = torch.arange(len(index), device=index.device)
        return Adjacency(nodes, index, (graph.num_graphs, len(index)))

    return adjacency.derive(("membership", graph.num_graphs), build)


def not_a_graph(given: object, requirement: str) -> InputError:
    """The error for another library's graph, whose class may also be called Graph."""
    library = _library_of(given)
    name = type(given).__name__
    if library in _GRAPH_LIBRARIES:
        return InputError(
            f"{requirement}, not a {_GRAPH_LIBRARIES[library]} {name}. "
            "Convert it with vicinal.read(edges=g).to_graph()."
        )
    if name == "GraphTables":
        return InputError(f"{requirement}, not {name}. Call its to_graph().")
    full_name = name if library == "builtins" else f"{library}.{name}"
    return InputError(
        f"{requirement}, not {full_name}. Give its arcs to vicinal.Graph.from_edge_index."
    )


def _library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def plain_tensor(edge_index: Tensor) -> Tensor:
    """The tensor itself, or the one that PyG's `EdgeIndex` wraps."""
    return edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index


def split_edge_index(edge_index: Tensor) -> tuple[Tensor, Tensor]:
    if _library_of(edge_index) in _GRAPH_LIBRARIES and not isinstance(edge_index, Tensor):
        raise not_a_graph(edge_index, "edge_index must be a [2, edges] tensor")
    edge_index = torch.as_tensor(plain_tensor(edge_index))
    if edge_index.ndim != 2 or len(edge_index) != 2:
        raise InputError(f"edge_index must have shape [2, edges], not {list(edge_index.shape)}.")
    sources, destinations = edge_index if edge_index.numel() else edge_index.long()
    return sources, destinations


def batch_sizes(batch: Tensor, nodes: int, adjacency: Adjacency | None = None) -> Tensor:
    """The number of nodes in each graph, from each node's graph."""
    if batch.shape != (nodes,) or batch.is_floating_point():
        raise InputError(f"`batch` must be {nodes} integers, one per node.")
    if bool((batch[:1] < 0).any() or (batch.diff() < 0).any()):
        raise InputError("`batch` must start at 0 or above, and never fall.")
    if adjacency is not None:
        crossing = (batch[adjacency.sources] != batch[adjacency.destinations]).nonzero()
        if len(crossing):
            raise InputError(f"Edge {int(crossing[0])} joins two different graphs of the batch.")
    return torch.bincount(batch, minlength=1).cpu()
