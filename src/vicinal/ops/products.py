"""activation(Σ A X Wᵀ + b), by the cheapest route. Results are fresh, so may be overwritten."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph.edge_list import EdgeList
from vicinal.graph.tracing import is_traced
from vicinal.ops import fused
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.features import Features, first_rows
from vicinal.ops.sparse import SparseMatrix

_FEW_ROWS = 2


class Term(NamedTuple):
    """matrix @ x @ weight.T, not yet multiplied out.

    Without a matrix it is x @ weight.T, for as many of the first rows as the sum has.
    """

    x: Features
    weight: Tensor
    matrix: SparseMatrix | None = None


def linear(x: Features, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    """x @ weight.T + plus. `plus` is overwritten."""
    return affine([Term(x, weight)], plus=plus)


def affine(
    terms: Sequence[Term],
    bias: Tensor | None = None,
    activation: Activation = IDENTITY,
    plus: Tensor | None = None,
) -> Tensor:
    """activation(Σ terms + bias + plus). `plus` is overwritten.

    A term with a matrix comes first. The terms of one x share an autograd node, and those that
    have no matrix share a product.
    """
    first = terms[0]
    rows = next(each for each in (first.matrix, plus, first.x) if each is not None).shape[0]
    *earlier, last = _by_input(terms, rows)
    for maps in earlier:
        plus = _applied(maps, None, IDENTITY, plus)
    return _applied(last, bias, activation, plus)


def _by_input(terms: Sequence[Term], rows: int) -> list[fused.Maps]:
    groups: list[fused.Maps] = []
    for x, weight, matrix in map(_with_constant_aggregated, terms):
        if x.shape[1] != weight.shape[1]:
            raise InputError(f"The layer takes {weight.shape[1]} channels, but got {x.shape[1]}.")
        if matrix is not None:
            groups.append(fused.Maps(x, rows, None, matrix, weight, _maps_first(x, weight, matrix)))
        elif groups and groups[-1].x is x:
            own = groups[-1].own
            groups[-1] = groups[-1]._replace(own=weight if own is None else own + weight)
        else:
            groups.append(fused.Maps(x, rows, weight))
    return groups


def _is_training_on_constant(x: Features, weight: Tensor, matrix: SparseMatrix) -> bool:
    is_constant = not (x.requires_grad or matrix.requires_grad)
    return is_constant and torch.is_grad_enabled() and weight.requires_grad


def _maps_first(x: Features, weight: Tensor, matrix: SparseMatrix) -> bool:
    """Whether A (X Wᵀ) costs less than (A X) Wᵀ."""
    width_out, width_in = weight.shape
    if isinstance(matrix.adjacency, EdgeList):  # A trace must not depend on the numbers of nodes.
        return width_in > width_out
    # An input that needs no gradient saves the backward aggregation, and may not have changed.
    is_narrowing = width_in > width_out * (2 if _is_training_on_constant(x, weight, matrix) else 1)
    has_few_rows = _FEW_ROWS * matrix.shape[0] < matrix.shape[1]  # so W has far fewer to map
    return isinstance(x, SparseMatrix) or (is_narrowing and not has_few_rows)


def _with_constant_aggregated(term: Term) -> Term:
    """Aggregate an input that stays the same from step to step only once."""
    x, weight, matrix = term
    if matrix is None or not matrix.reused or x.requires_grad or _maps_first(x, weight, matrix):
        return term
    assert isinstance(x, Tensor)
    if _is_training_on_constant(x, weight, matrix) or x in matrix.products:
        return Term(matrix.products.get(x, None, lambda: matrix @ x), weight)
    return term


def _applied(
    maps: fused.Maps, bias: Tensor | None, activation: Activation, plus: Tensor | None
) -> Tensor:
    x, rows, own, matrix, weight, maps_first = maps
    if not torch.is_autocast_enabled("cpu") and fused.suits(maps, bias, plus):
        return fused.affine(maps, bias, activation, plus)
    h = plus if own is None else _product(first_rows(x, rows), own, plus)
    if matrix is not None:
        assert weight is not None
        if maps_first:
            h = matrix.times(_product(x, weight, None), h)
        else:
            assert isinstance(x, Tensor)
            h = _product(matrix.times(x), weight, h)
    assert h is not None
    return activation(h, bias, inplace=True)


def _product(x: Features, weight: Tensor, plus: Tensor | None) -> Tensor:
    if torch.is_autocast_enabled(device := weight.device.type) and weight.dtype != torch.float64:
        dtype = torch.get_autocast_dtype(device)
        weight = weight.to(dtype)
        plus = None if plus is None else plus.to(dtype)
        x = x.to(dtype) if isinstance(x, Tensor) else x
    maps = fused.Maps(x, x.shape[0], weight)
    if fused.suits(maps, None, plus):
        return fused.affine(maps, None, IDENTITY, plus)
    if isinstance(x, SparseMatrix):
        return x.times(weight.T, plus)
    if plus is None:
        return torch.nn.functional.linear(x, weight)
    return plus.addmm(x, weight.T) if is_traced() else plus.addmm_(x, weight.T)
