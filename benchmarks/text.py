"""Classifies CiteSeer's papers from their text, with and without a text model.

python -m benchmarks.text MORE_DATA [--seconds 60] [--splits 3]

A random tenth of the labels is kept, and every contender is scored on all the other papers.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV
from sklearn.preprocessing import normalize

import vicinal

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LABELLED = 0.1


def with_neighbours(papers: pl.DataFrame, citations: pl.DataFrame) -> np.ndarray:
    """Return each paper's embedding, beside its neighbours' means at one hop and at two."""
    from sentence_transformers import SentenceTransformer

    x = SentenceTransformer(MODEL).encode(papers["text"].to_list(), normalize_embeddings=True)
    numbers = {name: row for row, name in enumerate(papers["id"])}
    ends = [column.replace_strict(numbers).to_numpy() for column in citations]
    cited = sparse.csr_array((np.ones(len(citations)), ends), shape=(len(x), len(x)))
    mean = normalize((cited + cited.T + sparse.eye_array(len(x))).sign(), "l1")
    return np.hstack([x, mean @ x, mean @ (mean @ x)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    papers = pl.read_parquet(options.data / "citeseer-text/papers.parquet")
    citations = pl.read_csv(options.data / "citeseer-text/citations.csv", infer_schema=False)
    x = with_neighbours(papers, citations)
    y = papers["label"].to_numpy()

    print("| Split | Auto with MiniLM | Auto without | MiniLM, neighbours and a linear model |")
    print("|---" * 4 + "|")
    accuracies = []
    for split in range(options.splits):
        is_known = np.random.default_rng(split).permutation(len(y)) < LABELLED * len(y)
        nodes = papers.with_columns(papers["label"].set(pl.Series(~is_known), None))
        job = {"nodes": nodes, "edges": citations, "label": "label", "time_budget": options.seconds}
        results = [vicinal.fit("node", **job, text_model=model) for model in (MODEL, None)]
        predictions = [each.predictions["prediction"].to_numpy() for each in results]
        linear = LogisticRegressionCV(
            Cs=np.logspace(-1, 3, 9), scoring="neg_log_loss", max_iter=500
        )
        predictions.append(linear.fit(x[is_known], y[is_known]).predict(x))
        accuracies.append([(each == y)[~is_known].mean() for each in predictions])
        print(f"| {split} | {' | '.join(f'{each:.1%}' for each in accuracies[-1])} |", flush=True)
    print(f"| Mean | {' | '.join(f'{each:.1%}' for each in np.mean(accuracies, axis=0))} |")


if __name__ == "__main__":
    main()
