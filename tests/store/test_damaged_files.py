"""Model files that are cut, altered, forged or from a later release."""

import json
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vicinal
from tests.samples.molecules import molecules
from tests.samples.ratings import ratings
from vicinal import InputError
from vicinal.store.archive import read_model, write_model

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "edge.vicinal"
    vicinal.fit(
        "edge", edges=ratings(), label="stars", bipartite=True, model="sage", epochs=1, hidden=4
    ).predictor.save(path)
    return path


fuzzing = settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])


@fuzzing
@given(place=st.floats(0, 0.999), flip=st.integers(0, 255))
def test_a_cut_or_flipped_model_is_refused_or_unharmed(stored, place, flip):
    content = bytearray(stored.read_bytes())
    content[int(place * len(content))] ^= flip
    Path("m").write_bytes(content if flip else content[: int(place * len(content))])
    try:
        vicinal.load("m").save("again")
    except InputError:
        return
    assert Path("again").read_bytes() == stored.read_bytes()


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "Upgrade"), ({"model": "gcn"}, "altered")]
)
def test_an_edited_manifest(stored, change, message):
    with zipfile.ZipFile(stored) as old, zipfile.ZipFile("m", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | change) if "json" in name else content
            )
    with pytest.raises(InputError, match=message):
        vicinal.load("m")


def forge(record):
    """Write a file whose checksums are right."""
    with Path("m").open("wb") as file:
        write_model(record, file)
    return "m"


def places_in(record):
    """Yield each dictionary of a record with each of its keys, outside the user's own options."""
    for key, value in record.items() if isinstance(record, dict) else enumerate(record):
        if isinstance(record, dict):
            yield record, key
        if isinstance(value, dict | list) and key not in ("settings", "weights"):
            yield from places_in(value)


def test_a_value_of_the_wrong_type_anywhere_is_refused_on_opening(stored):
    record = read_model(stored)
    places = list(places_in(record))
    assert len(places) > 60
    for place, key in places:
        right = place[key]
        place[key] = [[[{"wrong": 1}]]]
        with pytest.raises(InputError, match="m is damaged"):
            vicinal.load(forge(record))
        place[key] = right


@pytest.mark.parametrize(
    ("change", "unknown"),
    [
        (lambda record: record.update(novelty=1), "the key 'novelty'"),
        (lambda record: record["task_state"].update(novelty=1), "the key 'novelty'"),
        (lambda record: record.update(task="prophecy"), "the task 'prophecy'"),
        (lambda record: lead(record)["options"].update(model="os.system"), "the model 'os.system'"),
        (lambda record: lead(record)["options"].update(depth=3), "the option 'depth'"),
        (lambda record: record["task_state"]["example_columns"][0].update(kind="image"), "'image'"),
    ],
)
def test_what_this_release_does_not_know_asks_for_an_upgrade(stored, change, unknown):
    record = read_model(stored)
    change(record)
    with pytest.raises(InputError, match=f"{unknown}.*Upgrade"):
        vicinal.load(forge(record))


def lead(record):
    return record["ensemble"]["members"][0]


def test_a_file_holds_only_its_own_models_options(stored):
    options = lead(read_model(stored))["options"]
    assert (options["model"], "aggr" in options, "field_size" in options) == ("sage", True, False)


def test_an_error_of_ours_is_not_blamed_on_the_file(stored, monkeypatch):
    predictor = vicinal.load(stored)
    monkeypatch.setattr("vicinal.estimators.ensemble.blended", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        predictor.predict(edges=ratings())


@pytest.mark.parametrize(
    "error", [KeyError("ours"), RuntimeError("can't allocate memory"), MemoryError()]
)
def test_an_error_of_ours_while_loading_is_not_called_damage(stored, error, monkeypatch):
    monkeypatch.setattr("torch.nn.Module.load_state_dict", Mock(side_effect=error))
    with pytest.raises(type(error)):
        vicinal.load(stored)


def test_forged_sizes_and_indices_reach_no_kernel(stored):
    wide = read_model(stored)
    lead(wide)["state"]["shape"]["in_channels"] = 10**9
    stray_label = read_model(stored)
    stray_label["task_state"]["labels"]["seeds"] += 10**6
    stray_edge = vicinal.fit(
        "graph", graphs=molecules(), label="polar", model="wl"
    ).predictor._model.record
    lead(stray_edge)["state"]["edge_index"] += 10**6
    for record in wide, stray_label, stray_edge:
        with pytest.raises(InputError, match="m is damaged"):
            vicinal.load(forge(record))
