import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import KFold, cross_val_score

from vicinal import InputError
from vicinal.sklearn import MoleculeClassifier, MoleculeEmbedder, MoleculeRegressor


def test_cross_validation(smiles):
    lengths = np.char.str_len(smiles)  # These are whole numbers that repeat, yet no classes.
    folds = KFold(2, shuffle=True, random_state=0)
    scores = cross_val_score(MoleculeRegressor(model="linear"), smiles, lengths, cv=folds)
    assert scores.min() > 0.9


def test_rows_follow_x_and_a_bad_one_is_an_error(smiles):
    y = pd.Series(np.char.endswith(smiles, "N"), name="smiles")
    model = MoleculeClassifier(model="linear").fit(smiles, y)
    assert model.predict(["NCC", "OCC", "NCC", "SC"]).tolist() == [True, False, True, False]
    with pytest.raises(InputError, match=r"row 1, from 0 \(and 1 more\): 'C\(' \(not valid"):
        model.predict_proba(["CC", "C(", None])
    with pytest.raises(InputError, match=r"row 47, from 0: None \(no SMILES"):
        model.fit([*smiles[:-1], None], y)


def test_the_embedder_in_a_column_transformer(smiles):
    table = pd.DataFrame({"structure": smiles, "dose": np.arange(48.0)}, index=np.arange(48) + 7)
    embedder = MoleculeEmbedder(hidden=4, layers=1, epochs=2)
    columns = make_column_transformer((embedder, ["structure"]), remainder="passthrough")
    columns.set_output(transform="pandas").set_params(verbose_feature_names_out=False)
    features = columns.fit_transform(table, np.char.str_len(smiles) / 2)
    assert list(features) == [*(f"moleculeembedder{k}" for k in range(4)), "dose"]
    assert features.index.equals(table.index)

    fitted = columns.named_transformers_["moleculeembedder"]
    wanted = fitted.predictor_.embed(graphs=smiles)[:, 1:5].to_numpy()
    assert features.to_numpy()[:, :4] == pytest.approx(wanted)
    with pytest.raises(InputError, match="cannot be read in row 0"):
        fitted.transform(["?"])


def test_an_embedder_needs_a_network(smiles):
    embedder = MoleculeEmbedder(model="constant")
    with pytest.raises(InputError, match="has no embeddings"):
        embedder.fit(smiles, np.arange(48) / 2)
    assert not hasattr(embedder, "predictor_")
