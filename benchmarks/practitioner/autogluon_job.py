"""Runs AutoGluon on saved features. It has an environment of its own, so this imports no Vicinal.

python autogluon_job.py FEATURES.npz PREDICTIONS.npy SECONDS
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

saved = np.load(sys.argv[1])
rows = pd.DataFrame(saved["x"]).add_prefix("x")
y = saved["y"]
classes = int(saved["classes"])
problem_type = {0: "regression", 2: "binary"}.get(classes, "multiclass")
metric = {0: "root_mean_squared_error", 2: "roc_auc"}.get(classes, "accuracy")
known = rows.assign(y=y).dropna(subset="y").astype({"y": int if classes else float})

with tempfile.TemporaryDirectory() as folder:
    predictor = TabularPredictor("y", problem_type, metric, folder, verbosity=0)
    predictor.fit(
        known,
        time_limit=float(sys.argv[3]),
        num_bag_folds=5,
        num_cpus=int(saved["cores"]),
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    asked = rows[saved["is_hidden"]]
    if classes:
        estimates = predictor.predict_proba(asked).reindex(columns=range(classes), fill_value=0)
    else:
        estimates = predictor.predict(asked)
np.save(sys.argv[2], estimates.to_numpy())
