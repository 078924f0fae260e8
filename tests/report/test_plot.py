"""The pictures hold the right numbers. The course's tests call them all in their usual forms."""

import networkx as nx
import numpy as np
import pytest
import torch
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

from tests.graphs import BICYCLOPENTYL, DECALIN, cycle, path
from vicinal import Graph, InputError, plot, wl
from vicinal.plot import layout
from vicinal.plot.colours import BLUE, ORANGE

ONE_WAY = torch.tensor([[0, 1, 2], [1, 2, 3]])
WEIGHTS = torch.tensor([[0, 2, 1, 1], [1, 1, 1, 0]]), torch.tensor([[0.5], [0.1], [0.4], [1.0]])


def nodes_of(ax):
    return next(each for each in ax.collections if isinstance(each, PathCollection))


def texts_of(ax):
    return [text.get_text() for text in ax.texts]


def test_the_layout_is_the_same_for_every_form_and_keeps_nodes_apart():
    graph = nx.disjoint_union_all([nx.star_graph(5), nx.cycle_graph(6), nx.empty_graph(3)])
    arcs = torch.tensor(list(graph.to_directed().edges)).T.flip(1)
    places = []
    for form in graph, nx.to_numpy_array(graph), Graph.from_edge_index(arcs, 15):
        layout._layout.cache_clear()
        places.append(np.asarray(nodes_of(plot.signal(form).axes[0]).get_offsets()))
    assert np.array_equal(places[0], places[1])
    assert np.array_equal(places[0], places[2])
    assert pdist(places[0]).min() > 0.7


def test_a_signal_is_drawn_in_the_users_axes_at_the_users_positions():
    figure = Figure()
    ax = figure.subfigures(1, 2)[1].subplots()
    places = {"a": (0, 0), "b": (1, 0), "c": (1, 1)}
    x = torch.tensor([-2.0, 0, 2], requires_grad=True)
    assert plot.signal(nx.path_graph("cba"), x, labels=True, positions=places, ax=ax) is figure
    assert nodes_of(ax).get_offsets().tolist() == [[1, 1], [1, 0], [0, 0]]
    assert texts_of(ax) == ["c", "b", "a"]
    expected = [to_rgba(colour) for colour in (ORANGE, "white", BLUE)]
    np.testing.assert_allclose(nodes_of(ax).get_facecolors(), expected, atol=0.01)


def test_a_notebook_can_show_a_figure_with_any_text():
    figure = plot.signal(path(2), ["$^$", "b"], labels=["$^$", "a long name"], title="$^$")
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_eigenvalues_and_gains():
    titles = [ax.get_title() for ax in plot.eigenvectors(cycle(4), [1, -1]).axes[:2]]
    assert titles == ["λ1 = 2.000", "λ3 = 4.000"]
    dots = nodes_of(plot.response(lambda f: f**2, cycle(4)).axes[0]).get_offsets()
    np.testing.assert_allclose(dots, [[0, 0], [2, 4], [2, 4], [4, 16]], atol=1e-5)


def test_rounds_share_their_colours_and_long_runs_end_with_the_last():
    axes = plot.wl_rounds([DECALIN, BICYCLOPENTYL]).axes
    assert len(axes) == 6
    assert sorted(texts_of(axes[2])) == sorted(texts_of(axes[5])) == list("0000111122")
    axes = plot.wl_rounds(path(20)).axes
    assert [ax.get_title()[-1] for ax in axes] == list("012349")
    assert texts_of(axes[-1]) == list(map(str, wl.refine(path(20)).tolist()))


def test_fields_follow_arcs_backwards():
    (ax,) = plot.receptive_field(ONE_WAY, 2, hops=5).axes
    assert (texts_of(ax), ax.get_title()) == (["2", "1", "0"], "5 hops: 3 of 4 nodes")
    first, second = plot.patchy_san_fields(path(3), width=2, size=4, stride=5).axes
    assert (texts_of(first), first.get_title()) == (["1", "0", "2"], "field 0, padded by 1")
    assert texts_of(second) == []


def test_attention_of_one_node_has_an_arrow_for_each_sender():
    ax = plot.attention(path(3), WEIGHTS, node=1).axes[0]
    weak, strong = (arrow.get_linewidth() for arrow in ax.patches)
    assert strong > 3 * weak
    brightness = nodes_of(ax).get_facecolors().sum(1)
    assert brightness[1] < brightness[0] == brightness[2]


def test_convergence_draws_the_bound_the_error_and_the_moves():
    states = [torch.full((2,), 0.75**step) for step in range(3)]
    figure = plot.convergence(states, limit=torch.zeros(2), modulus=0.8, norm="sum")
    lines = [line.get_ydata() for line in figure.axes[0].lines]
    np.testing.assert_allclose(lines, [[2, 1.5], [1.5, 1.125], [0.5, 0.375]])


def test_a_reconstruction_is_sorted_by_group():
    probabilities = torch.rand(4, 4)
    left, right, _ = plot.reconstruction(ONE_WAY, probabilities, groups=list("dcba")).axes
    np.testing.assert_array_equal(left.images[0].get_array(), np.eye(4, k=-1))
    np.testing.assert_array_equal(right.images[0].get_array(), probabilities.flip(0, 1))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.signal(path(3), torch.ones(4)), "4 rows, but the graph has 3 nodes"),
        (lambda: plot.signal(path(3), positions=np.ones((3, 3))), r"shape \[3, 2\]"),
        (lambda: plot.signal(path(3), positions={0: (0, 0)}), "none for the node 1"),
        (lambda: plot.signal(path(21), torch.arange(21)), "21 classes"),
        (lambda: plot.signal(path(3), torch.ones(3, 2), ax=plot.panels(1)[1]), "1, for 2"),
        (lambda: plot.signal(path(3001)), "give positions"),
        (lambda: plot.signal(nx.Graph()), "at least one node"),
        (lambda: plot.eigenvectors(path(3), [3]), "eigenvectors 0 to 2"),
        (lambda: plot.eigenvectors(ONE_WAY), "undirected"),
        (lambda: plot.response(torch.exp, normalization="sym"), "give one"),
        (lambda: plot.wl_rounds(path(501)), "1 to 500 nodes"),
        (lambda: plot.receptive_field(path(3), 3), "no node 3"),
        (lambda: plot.attention(path(3), [WEIGHTS]), "one layer's pair"),
        (lambda: plot.attention(path(3), WEIGHTS, head=1), "no head 1"),
        (lambda: plot.convergence([torch.ones(2), torch.ones(3)]), "one shape"),
        (lambda: plot.reconstruction(path(2), 2 * torch.ones(2, 2)), "sigmoid"),
    ],
)
def test_refusals(draw, message):
    with pytest.raises(InputError, match=message):
        draw()
