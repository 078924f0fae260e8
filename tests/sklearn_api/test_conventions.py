import pickle
import signal
import tempfile

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import vicinal.sklearn
from vicinal.estimators.node_network import NodeObjective
from vicinal.sklearn import MoleculeRegressor, NodeClassifier

# The other checks fit on matrices of random numbers.
CHECKS = [
    estimator_checks.check_estimator_cloneable,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_valid_tag_types,
    estimator_checks.check_mixin_order,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_set_params,
]


@pytest.mark.parametrize("name", vicinal.sklearn.__all__)
def test_conventions(name):
    estimator = getattr(vicinal.sklearn, name)()
    for check in CHECKS:
        check(name, estimator)
    assert is_classifier(estimator) == name.endswith("Classifier")
    assert is_regressor(estimator) == name.endswith("Regressor")
    for method in "predict", "predict_proba", "transform", "get_feature_names_out":
        if hasattr(estimator, method):
            with pytest.raises(NotFittedError):
                getattr(estimator, method)(["C"])


def test_a_pickle_holds_the_model_file_and_no_path(smiles, tmp_path, monkeypatch):
    model = MoleculeRegressor(hidden=4, layers=1, epochs=1).fit(smiles, np.arange(48))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pickled = pickle.dumps(model)
    assert np.array_equal(pickle.loads(pickled).predict(smiles), model.predict(smiles))
    assert list(tmp_path.iterdir()) == []
    assert str(tmp_path).encode() not in pickled
    model.predictor_.save(tmp_path / "model.vicinal")
    assert (tmp_path / "model.vicinal").read_bytes() in pickled


def test_a_fitted_node_model_needs_its_files_no_more(graph, people, tmp_path):
    graph["edges"].write_csv(tmp_path / "edges.csv")
    model = NodeClassifier(edges=tmp_path / "edges.csv", model="label-propagation")
    wanted = model.fit(people["id"], people["town"]).predict_proba(people["id"])
    (tmp_path / "edges.csv").unlink()
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(people["id"]), wanted)


def test_the_seed_decides_the_model(graph, people):
    def probabilities(random_state):
        model = clone(NodeClassifier(**graph, epochs=2, random_state=random_state))
        return model.fit(people["id"], people["town"]).predict_proba(["p000"]).tolist()

    assert probabilities(1) == probabilities(np.int64(1)) != probabilities(2)
    assert probabilities(None) != probabilities(None)


def test_ctrl_c_gives_no_half_trained_model(graph, people, monkeypatch):
    calls = []

    def interrupt_once(*_):
        calls.append(None)
        if len(calls) == 2:
            signal.raise_signal(signal.SIGINT)
        return 1.0

    monkeypatch.setattr(NodeObjective, "validation_loss", interrupt_once)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            NodeClassifier(**graph).fit(people["id"], people["town"])
    finally:
        signal.signal(signal.SIGINT, before)
