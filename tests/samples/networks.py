from vicinal.options import BASELINES, MODELS

NETWORKS = {
    task: [name for name in names if name not in ("auto", *BASELINES)]
    for task, names in MODELS.items()
}
