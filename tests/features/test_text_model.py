"""--text-model, with the real all-MiniLM-L6-v2."""

import itertools
import json
import shutil
import time

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.future import shop
from tests.samples.molecules import molecules
from vicinal import InputError
from vicinal.features.encoders.embedding import is_prose
from vicinal.io import text_model

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = {
    "animal": "dog cat horse cow sheep tiger wolf rabbit mouse bear fox deer goat lion zebra otter",
    "city": "Paris Rome Oslo Lima Cairo Tokyo Delhi Madrid Berlin Vienna Dublin Seoul Prague Athens"
    " Lisbon Nairobi",
}
FORMS = "a note about {}", "some words on {}", "what I know of {}"


def notes_table():
    """The test rows' words occur in no other row, so that counting words cannot help."""
    parts = itertools.cycle(["train", "train", "validation", "test"])
    rows = [
        (form.format(word), topic, part)
        for topic, words in TOPICS.items()
        for word, part in zip(words.split(), parts, strict=False)
        for form in FORMS
    ]
    table = pl.DataFrame(rows, ["note", "topic", "part"], orient="row")
    return table.with_columns(id=pl.format("n{}", pl.int_range(len(table))))


NODES = notes_table()
EDGES = pl.DataFrame({"source": NODES["id"], "target": NODES["id"].shuffle(0)})
TABLES = {"nodes": NODES, "edges": EDGES}


pytestmark = pytest.mark.usefixtures("minilm")


def fit(**options):
    job = {"label": "topic", "split_column": "part", "model": "linear", "baselines": False}
    return vicinal.fit("node", **TABLES | job | {"text_model": NAME} | options)


def test_embeddings_know_unseen_words_and_a_note_suggests_them():
    without = fit(text_model=None)
    assert without.metrics["test"]["accuracy"] < 0.7
    assert f"--text-model {NAME}" in " ".join(without.notes)
    assert fit().metrics["test"]["accuracy"] == 1


def test_auto_chooses_a_form_and_its_members_are_saved_and_repeated(tmp_path):
    result = fit(model="auto", baselines=True, epochs=4, hidden=8, out=tmp_path)
    tried = {each["name"] for each in result.metrics["leaderboard"]}
    assert {"graph-linear on TF-IDF", "graph-linear on TF-IDF and embeddings"} <= tried
    assert "prefers TF-IDF for" not in " ".join(result.notes)
    assert result.metrics["test"]["roc_auc"] > 0.9
    loaded = vicinal.load(tmp_path / "model.vicinal")
    expected = result.predictions.drop("split")
    unlabelled = NODES.drop("topic")
    assert_frame_equal(loaded.predict(nodes=unlabelled, edges=EDGES), expected, abs_tol=1e-4)
    assert loaded.explain(**TABLES, node="n0").to_dict()["columns"][0]["name"] == "note"
    again = fit(model="auto", epochs=4, hidden=8, repeat=tmp_path / "metrics.json", text_model=None)
    assert_frame_equal(again.predictions.drop("split"), expected, abs_tol=1e-3)


def test_each_text_is_encoded_once_and_outside_the_budget(monkeypatch):
    seen = []
    encoded = text_model._encoded

    def slowly(encoder, texts):
        if len(texts) > 1 and not seen:
            time.sleep(1.5)
        seen.extend(texts if len(texts) > 1 else [])
        return encoded(encoder, texts)

    monkeypatch.setattr(text_model, "_encoded", slowly)
    blank = NODES[:1].with_columns(id=pl.lit("blank"), note=None)
    twice = pl.concat([NODES, NODES[:9].with_columns(id="again " + pl.col("id")), blank])
    result = fit(nodes=twice, time_budget=1)
    assert sorted(seen) == sorted(NODES["note"])
    assert "Reading the tables alone" not in " ".join(result.notes)
    assert result.metrics["text_model"]["seconds"] >= 1.5
    assert "encoding 96 texts" in repr(result)
    assert fit().metrics["text_model"]["texts_encoded"] == 0


def test_a_moved_or_changed_encoder(minilm, folder, command):
    shutil.copytree(minilm.folder, "encoder")
    NODES.write_csv("nodes.csv")
    EDGES.write_csv("edges.csv")
    expected = fit(text_model="encoder", out="run").predictions["probability_city"]
    shutil.move("encoder", "moved")
    vicinal.load("run/model.vicinal")  # Loading needs no encoder.
    line = "predict run/model.vicinal --nodes nodes.csv --edges edges.csv --out again.csv"
    status, _, error = command(line)
    assert (status, "encoder is not there" in error) == (2, True)
    for elsewhere in "moved", NAME:
        assert command(f"{line} --text-model {elsewhere}")[0] == 0
        found = pl.read_csv("again.csv")["probability_city"]
        assert found.to_list() == pytest.approx(expected.to_list(), abs=1e-4)

    pooling = folder / "moved/1_Pooling/config.json"
    changes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    pooling.write_text(json.dumps(json.loads(pooling.read_text()) | changes))
    assert "gives other vectors" in command(f"{line} --text-model moved")[2]


def test_a_folders_own_code_is_never_run(minilm, folder):
    shutil.copytree(minilm.folder, "encoder")
    (folder / "encoder/custom.py").write_text("open('ran', 'w').close()\n")
    listing = folder / "encoder/modules.json"
    listing.write_text(listing.read_text().replace("sentence_transformers.models", "custom"))
    with pytest.raises(InputError, match="code of its own"):
        fit(text_model="encoder")
    assert not (folder / "ran").exists()


def test_options_without_effect():
    with pytest.raises(InputError, match="needs --text-model"):
        fit(text_model=None, text_features="both")
    result = fit(nodes=NODES.with_columns(note=np.arange(len(NODES)) % 7))
    assert "--text-model has no effect" in " ".join(result.notes)
    assert "text_model" not in result.metrics


@pytest.mark.parametrize(
    ("cells", "is_expected"),
    [
        (["Action|Science Fiction", "Comedy", "Action|Comedy", "Drama|Film Noir"], False),
        (["We prove a bound; it is tight; see below.", "We give a method; it is tight."], True),
        (["We study large graphs in depth; we find much of interest.", "A short title"], True),
    ],
)
def test_semicolons_do_not_make_prose_a_list_of_tags(cells, is_expected):
    longer = [cell.replace("We", "In this long and careful paper we") for cell in cells]
    assert is_prose(pl.Series(longer * 20)) == is_expected


def reviews():
    ends = np.random.default_rng(0).choice(900, len(NODES), replace=False)
    return NODES.drop("id").with_columns(source=ends // 30, target=30 + ends % 30)


def described_molecules():
    return NODES.drop("id").with_columns(smiles=molecules()["SMILES"].shuffle(0)[: len(NODES)])


@pytest.mark.parametrize("form", ["embeddings", "both"])
@pytest.mark.parametrize("task", ["edge", "graph"])
def test_the_text_of_an_edge_or_a_molecule(task, form):
    tables = {"edges": reviews()} if task == "edge" else {"graphs": described_molecules()}
    options = {"label": "topic", "split_column": "part", "model": "linear", "text_features": form}
    options |= {"feature": "note"} if task == "graph" else {}
    result = vicinal.fit(task, **tables, **options, text_model=NAME, baselines=False)
    assert result.metrics["test"]["roc_auc"] > 0.9, result.notes
    again = result.predictor.predict(**tables)["probability_city"].to_list()
    assert again == pytest.approx(result.predictions["probability_city"].to_list(), abs=1e-4)


def test_links_between_nodes_with_text():
    random = np.random.default_rng(0)
    pairs = random.integers(48, size=(2, 300)) + 48 * (np.arange(300) % 2)
    edges = pl.DataFrame({"source": NODES["id"][pairs[0]], "target": NODES["id"][pairs[1]]})
    tables = {"nodes": NODES.select("id", "note"), "edges": edges}
    options = {"model": "no-graph", "epochs": 30, "baselines": False}
    result = vicinal.fit("link", **tables, **options, text_model=NAME)
    assert result.metrics["test"]["roc_auc"] > 0.6
    assert len(result.predictor.predict(**tables, top=2)) == 2 * len(NODES)


def test_the_text_of_a_database():
    customers = shop.shop()["customers"]
    database = shop.shop(customers=customers.with_columns(note=np.resize(NODES["note"], 150)))
    options = {"model": "linear", "text_model": NAME, "text_features": "both"}
    result = shop.fit(database, **options)
    assert result.metrics["text_model"]["texts_encoded"] == len(NODES)
    before = result.predictor.predict(database=database)
    # TF-IDF cannot tell these apart, as neither word was seen in training.
    after = [
        result.predictor.predict(
            database=shop.shop(customers=customers.with_columns(note=pl.lit(word)))
        )
        for word in ("giraffe", "Helsinki")
    ]
    assert len(before) == len(after[0])
    assert not after[0].equals(after[1])
