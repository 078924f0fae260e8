"""Molecules as chemists expect them: stereochemistry, salts, scaffolds, mixtures and outliers."""

import itertools
import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator

import vicinal
from tests.samples.molecules import molecules
from vicinal import InputError
from vicinal.data.table import Table
from vicinal.io.collections.chemistry import molecule_graphs
from vicinal.io.collections.compounds import parent_of, scaffold
from vicinal.io.collections.descriptors import stereo_fingerprint
from vicinal.io.collections.molecules import from_smiles, to_smiles

MOLECULES = molecules()
RINGS = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCC1", "c1ccsc1", "C1CCOC1", "C1CC1", "C1CCNC1"]
NETWORKS = "gine", "dmpnn"
QUICK = {"epochs": 12, "hidden": 16, "layers": 2, "batch_size": 16, "lr": 0.01}
SOLVENTS = {"O": 0.0, "CCO": 1.0, "CCCCCC": 3.0, "ClCCl": 2.0}


def fit(graphs=MOLECULES, label="score", model="constant", **options):
    quick = QUICK if model in NETWORKS else {}
    options = {"baselines": False, **quick, **options}
    return vicinal.fit("graph", graphs=graphs, label=label, model=model, **options)


def respelt(smiles):
    return list(Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 6, randomSeed=1))


@pytest.mark.parametrize("model", ["gine", "dmpnn", "linear", "descriptor-forest"])
def test_mirror_images_can_differ_however_they_are_written(model):
    rows = [
        (f"N[C{mark}H]({'C' * chain}{ring})C(=O)O", mark == "@")
        for ring, chain, mark in itertools.product(RINGS, range(1, 5), ["@", "@@"])
    ]
    epochs = {"epochs": 40} if model in NETWORKS else {}
    graphs = pl.DataFrame(rows, ["smiles", "y"], orient="row")
    result = fit(graphs, "y", model, test_fraction=0.3, **epochs)
    assert result.metrics["test"]["roc_auc"] > 0.9
    again = result.predictor.predict(graphs=respelt(rows[0][0]))["probability_True"]
    assert again.to_list() == pytest.approx([result.predictions["probability_True"][0]] * 6, 1e-4)


@pytest.mark.parametrize("is_legacy", [True, False])
@pytest.mark.parametrize(
    "isomers",
    [
        ["C/C(F)=C/C", r"C/C(F)=C\C", "CC(F)=CC"],
        ["C[C@H](N)CO", "C[C@@H](N)CO", "CC(N)CO"],
        ["C[C@H]1CC[C@H](O)CC1", "C[C@H]1CC[C@@H](O)CC1"],
    ],
    ids=["double bond", "centre", "ring"],
)
def test_each_isomer_has_its_own_codes_in_any_spelling(isomers, is_legacy):
    def codes(molecule):
        graph = molecule_graphs(Table(pl.DataFrame({"s": ["x"]}), "t"), ["s"], [[molecule]])
        of_atoms = tuple(graph.nodes["handedness"].sort())
        return of_atoms, graph.edges["stereo"].sum(), stereo_fingerprint(molecule).tobytes()

    before = Chem.GetUseLegacyStereoPerception()
    Chem.SetUseLegacyStereoPerception(is_legacy)
    try:
        found = []
        for isomer in isomers:
            parsed = list(map(Chem.MolFromSmiles, respelt(isomer)))
            parsed.append(Chem.MolFromMolBlock(Chem.MolToMolBlock(parsed[0])))
            (own,) = set(map(codes, parsed))
            found.append(own)
    finally:
        Chem.SetUseLegacyStereoPerception(before)
    assert len({each[:2] for each in found}) == len({each[2] for each in found}) == len(isomers)


@pytest.mark.parametrize(
    ("form", "parent"),
    [
        ("Cl.NCCc1ccccc1", "NCCc1ccccc1"),
        ("[Cl-].[NH3+]CCc1ccccc1", "NCCc1ccccc1"),
        ("[Na+].[O-]C(=O)c1ccccc1.O", "O=C(O)c1ccccc1"),
        ("CCN.Cc1ccc(S(=O)(=O)O)cc1", "CCN"),
        ("Nc1ccccc1.[O-]S(=O)(=O)c1ccccc1", "Nc1ccccc1"),
        ("NCCc1ccccc1.O=C(O)CC(O)(CC(=O)O)C(=O)O", "NCCc1ccccc1"),
        ("CN.O=C(O)c1cc2ccccc2c(Cc2c(O)c(C(=O)O)cc3ccccc23)c1O", "CN"),
        ("[Na+].[O-]C(=O)CCC(=O)[O-].[Na+]", "O=C(O)CCC(=O)O"),
        ("CC(=O)[O-].[Na+]", "CC(=O)O"),
        ("C[N+](C)(C)C.[Br-]", "C[N+](C)(C)C"),
        ("O=[N+]([O-])c1ccccc1", "O=[N+]([O-])c1ccccc1"),
    ],
)
def test_parents(form, parent):
    assert to_smiles(parent_of(from_smiles(form), form)) == parent


@pytest.mark.parametrize("split", ["random", "scaffold", "scaffold-largest-first"])
def test_a_salt_stays_with_its_parent(split):
    salts = MOLECULES.with_columns(SMILES="Cc1ccc(S(=O)(=O)O)cc1." + pl.col("SMILES"))
    parts = fit(pl.concat([MOLECULES, salts]), split=split).predictions["split"]
    assert parts[: len(salts)].equals(parts[len(salts) :])
    assert parts.n_unique() == 3


def test_the_largest_scaffolds_train_and_of_equal_ones_the_later():
    sizes = [1, 9, 1, 1, 5, 2, 1]
    smiles = ["C" * (1 + k) + r for r, size in zip(RINGS, sizes, strict=False) for k in range(size)]
    graphs = pl.DataFrame({"smiles": smiles, "score": np.arange(20) / 3})
    parts = fit(graphs, split="scaffold-largest-first").predictions["split"]
    firsts = np.cumsum(sizes) - sizes
    expected = ["test", "train", "test", "validation", "train", "train", "validation"]
    assert parts.gather(firsts).to_list() == expected
    with pytest.raises(InputError, match="one fixed split"):
        fit(graphs, split="scaffold-largest-first", folds=3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("with_hits", [1, 3])
def test_scaffolds_stay_whole_and_each_part_gets_a_class_if_it_can(with_hits, seed):
    rings = pl.Series([scaffold(from_smiles(each)) for each in MOLECULES["SMILES"]])
    is_hit = rings.is_in(rings.unique().sort()[:with_hits].implode()) & MOLECULES["polar"]
    result = fit(MOLECULES.with_columns(hit=is_hit), "hit", split="scaffold", seed=seed)
    parts = result.predictions["split"]
    assert pl.DataFrame([rings.alias("ring"), parts]).n_unique() == rings.n_unique()
    warned = [name for name in ("validation", "test") if f"The {name} rows" in str(result.notes)]
    assert set(parts.filter(is_hit)) == {"train", "validation", "test"} - set(warned)
    assert len(warned) == 3 - with_hits


@pytest.fixture(scope="module")
def forest():
    return fit(model="forest")


def test_similarity_is_rdkits_tanimoto_to_the_nearest_training_molecule(forest):
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    bits = [morgan.GetFingerprint(from_smiles(each)) for each in MOLECULES["SMILES"]]
    trained = list(itertools.compress(bits, forest.predictions["split"] == "train"))
    expected = [max(DataStructs.BulkTanimotoSimilarity(each, trained)) for each in bits]
    assert forest.predictions["similarity"].to_list() == pytest.approx(expected)
    assert forest.predictions["outside_domain"].null_count() == len(MOLECULES)


def test_strangers_are_flagged_and_get_wider_intervals(forest, tmp_path):
    forest.predictor.save(tmp_path / "m")
    asked = [MOLECULES["SMILES"][0], "N.N.Cl[Pt]Cl", "[U]", "C" * 60, "not a molecule"]
    rows = vicinal.load(tmp_path / "m").predict(graphs=asked)
    flags = rows["outside_domain"]
    assert flags.is_null().to_list() == [True, False, False, False, True]
    assert flags[1].startswith("unseen element Pt")
    assert flags[2].startswith("unseen element U; size 1 ")
    assert flags[3].startswith("size 60 ")
    assert rows["similarity"][4] is None
    widths = rows["upper"] - rows["lower"]
    assert (widths[1:4] > 1.5 * widths[0]).all()
    of_classes = fit(label="polar", model="forest").predictor.predict(graphs=["[U]"])
    assert set(of_classes["label_set"][0].split("|")) == {"True", "False"}


def with_parts():
    parts = np.resize(["train"] * 5 + ["validation", "test"], len(MOLECULES))
    return MOLECULES.with_columns(part=pl.Series(parts))


@cache
def plain_error(model):
    return fit(with_parts(), model=model, split_column="part").metrics["test"]["rmse"]


@pytest.mark.parametrize("model", ["gine", "linear"])
@pytest.mark.parametrize("part", ["train", "validation"])
def test_one_huge_molecule_derails_nothing(model, part):
    graphs = with_parts()
    huge = graphs[:1].with_columns(SMILES=pl.lit("OCC" * 500), part=pl.lit(part))
    with_huge = fit(pl.concat([graphs, huge]), model=model, split_column="part")
    assert with_huge.metrics["test"]["rmse"] < plain_error(model) + 0.25
    assert with_huge.predictions["outside_domain"][-1].startswith("size 1500")


def solutions():
    rows = [
        (solute, solvent, score + shift)
        for solute, score in MOLECULES.select("SMILES", "score")[::4].rows()
        for solvent, shift in SOLVENTS.items()
    ]
    return pl.DataFrame(rows, ["solute", "solvent", "score"], orient="row")


@pytest.mark.parametrize("model", ["gine", "linear"])
def test_a_solute_and_a_solvent_both_count_in_their_own_roles(model, folder, command):
    graphs = solutions()
    result = fit(graphs, model=model, smiles=["solute", "solvent"], out="run")
    assert result.metrics["test"]["r2"] > 0.8
    assert result.predictions["smiles_solvent"].equals(graphs["solvent"], check_names=False)

    graphs.select("solvent", "solute").write_csv("pairs.csv")
    assert command("predict run/model.vicinal --graphs pairs.csv --out again.csv")[0] == 0
    expected = result.predictions["prediction"]
    assert pl.read_csv("again.csv")["prediction"].to_list() == pytest.approx(expected, abs=1e-4)
    renamed = graphs.rename({"solute": "a", "solvent": "b"})
    swapped = result.predictor.predict(graphs=renamed, smiles=["b", "a"])["prediction"]
    assert (swapped - expected).abs().mean() > 0.1
    atoms = result.predictor.explain(graphs=graphs, row=1).to_dict()["atoms"]
    assert len(atoms) > len(from_smiles(graphs["solute"][1]).GetAtoms())


def test_a_missing_molecule_of_several_is_named():
    predictor = fit(solutions(), smiles=["solute", "solvent"]).predictor
    rows = predictor.predict(graphs=pl.DataFrame({"solute": ["CCO", "CC"], "solvent": [None, "O"]}))
    assert rows["problem"].to_list() == ["solvent: no SMILES", None]
    with pytest.raises(InputError, match="takes 2 molecules in each row"):
        predictor.predict(graphs=["CCO"])
    with pytest.raises(InputError, match="solvent"):
        predictor.predict(graphs=solutions().drop("solvent"))


def test_descriptors_can_be_turned_off():
    def columns(**options):
        predictor = fit(MOLECULES[::4], model="linear", **options).predictor
        explanation = predictor.explain(graphs=["CCO"], row=0)
        return json.dumps(explanation.to_dict()["columns"])

    assert "logp" in columns()
    assert "logp" not in columns(descriptors=False)
    with pytest.raises(InputError, match="cannot go with --no-descriptors"):
        fit(model="descriptor-trees", descriptors=False)


def test_trees_on_all_descriptors_are_saved_and_take_any_molecule(tmp_path):
    result = fit(MOLECULES[::2], model="descriptor-trees", epochs=40, out=tmp_path)
    assert result.metrics["test"]["r2"] > 0.8
    asked = [*MOLECULES["SMILES"][:6:2], "[U]", "C" * 300]
    rows = vicinal.load(tmp_path / "model.vicinal").predict(graphs=asked)
    assert_frame_equal(rows[:3, :2], result.predictions[:3, :2])
    assert rows["prediction"].is_finite().all()
