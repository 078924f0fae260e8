import numpy as np
import pandas as pd
import polars as pl
import pytest

from vicinal import InputError
from vicinal.sklearn import NodeClassifier, NodeRegressor

# Four cliques of ten nodes each. A node's clique decides its label.
CLIQUE = np.arange(40) // 10
EDGES = pl.DataFrame(
    [(a, b) for a in range(40) for b in range(a) if a // 10 == b // 10],
    ["source", "target"],
    orient="row",
)
IDS = np.arange(40)


def classifier(**options):
    return NodeClassifier(edges=EDGES, model="label-propagation", options=options)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([True, False]),
        np.array([10, -1, 2], np.int8),
        np.array([2**62 + 1, 2**62]),
        np.array([3, 1, 2], np.float32),
        np.array(["b", "a|b", "^a.*$"], object),
        np.array(["10", "9", "2.5"]),
        np.array(["a", "A", " a"]),
        np.array(["1", "1.0", "01"]),
        np.array(["", "NA", "null", "x"]),
    ],
    ids=str,
)
def test_classes_keep_their_values_and_type(classes):
    y = classes[CLIQUE % len(classes)]
    model = classifier().fit(IDS[::2], y[::2])
    assert model.classes_.tolist() == sorted(classes.tolist())
    predicted = model.predict(IDS)
    assert predicted.dtype == model.classes_.dtype == y.dtype
    assert predicted.tolist() == y.tolist()
    assert model.classes_[model.predict_proba(IDS).argmax(1)].tolist() == y.tolist()


def test_several_outputs_keep_their_types_and_may_have_blanks():
    y = pd.DataFrame(
        {"size": pd.array(CLIQUE, "Int64"), "Size": np.array(["x", "y"])[CLIQUE % 2]}, index=IDS + 5
    )
    given = y.mask(np.c_[IDS % 3 == 0, IDS % 3 == 1])
    model = classifier().fit(IDS, given)
    assert [each.dtype.kind for each in model.classes_] == ["i", "O"]
    assert model.predict(IDS).tolist() == y.to_numpy().tolist()
    assert [each.shape for each in model.predict_proba(IDS[:5])] == [(5, 4), (5, 2)]

    numbers = np.c_[np.where(IDS < 20, IDS, np.nan), -IDS]
    means = NodeRegressor(edges=EDGES, model="constant").fit(IDS, numbers).predict([0])
    assert means == pytest.approx(np.array([[9.5, -19.5]]))


def test_the_likelier_class_is_predicted_however_rare(graph, people):
    y = (np.arange(150) % 3 == 0) & (np.arange(150) < 36)
    model = NodeClassifier(**graph, model="label-propagation").fit(people["id"], y)
    chances = model.predict_proba(people["id"])[:, 1]
    assert model.predict(people["id"]).tolist() == (chances > 0.5).tolist()
    model.set_params(options__threshold=0.1).fit(people["id"], y)
    assert (chances > 0.1).sum() == model.predict(people["id"]).sum() > (chances > 0.5).sum()


def test_the_forms_of_x():
    model = classifier().fit(IDS, CLIQUE[:, None])
    ids = [31, 2, 31, 15]
    forms = [
        *(ids, tuple(ids), [[each] for each in ids], list(map(str, ids))),
        *(np.array(ids), np.array(ids, float)[:, None], np.array(ids, object)),
        *(pd.Series(ids, index=[9, 8, 7, 6]), pd.DataFrame({"n": ids}, index=list("abcd"))),
        *(pd.Index(ids), pd.Series(ids, dtype="category"), pl.Series(ids), pl.DataFrame([ids])),
    ]
    assert [model.predict(X).tolist() for X in forms] == [[3, 0, 3, 1]] * len(forms)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ("12", [0, 1], "a list or one column of node ids"),
        (np.c_[IDS, IDS], CLIQUE, r"shape \(40, 2\)"),
        ([], [], "X has no rows"),
        ([{"id": 1}, {"id": 2}], [0, 1], "must hold node ids"),
        (np.array([1, 2**24], np.float32), [0, 1], "lost digits"),
        (IDS, CLIQUE[1:], r"40 rows, but y has the shape \(39,\)"),
        ([1, 2, 3], ["a", np.nan, "b"], "NaN or None in row 1"),
        ([1, 2], ["a", 1], "mixes text"),
        ([1, 2], [[0, None], [1, None]], "Column 1 of y is blank"),
        ([1, 2], [1, np.inf], "infinity"),
        ([1, 2], ["a", "a"], "only one class, 'a'"),
    ],
)
def test_bad_input(X, y, message):
    with pytest.raises(InputError, match=message):
        classifier().fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, "Give it as random_state"),
        ({"label": "town"}, "Give it as y"),
        ({"hidden": 8}, "Give it as the parameter hidden"),
        ({"head": 8}, "Did you mean 'heads'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        classifier(**options).fit(IDS, CLIQUE)
