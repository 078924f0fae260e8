from vicinal.registry import MODELS, TASKS

NETWORKS = {
    task: [name for name, spec in MODELS.items() if spec.is_network and task in spec.estimators]
    for task in TASKS
}
