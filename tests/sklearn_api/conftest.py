import numpy as np
import pytest

from tests.samples.towns import towns


@pytest.fixture(scope="session")
def people():
    return towns()[0]


@pytest.fixture(scope="session")
def graph(people):
    """The parameters of a graph whose own columns say little about a person's town."""
    return {"edges": towns()[1], "nodes": people.select("id", "age", "hobby")}


@pytest.fixture(scope="session")
def smiles():
    """Chains of 1 to 12 carbons, with each of four ends."""
    return np.array(["C" * length + end for length in range(1, 13) for end in ("O", "N", "F", "S")])
