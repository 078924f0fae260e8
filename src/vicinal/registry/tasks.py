"""The tasks, each with the defaults that differ from those in `options`."""

from vicinal.registry.specs import TaskSpec, Wording

TASKS: dict[str, TaskSpec] = {}


def register_task(spec: TaskSpec) -> None:
    TASKS[spec.name] = spec


register_task(
    TaskSpec(
        name="node",
        build="vicinal.tasks.node:NodeTask",
        family="node",
        summary="Predict a column of the node table. Rows where it is blank are predicted too.",
        wording=Wording(
            heading="Predicting {label} for each node",
            verdict_subject="the graph",
            size_axis="edges at the node",
        ),
        defaults={"batch_size": 1024},
    )
)
register_task(
    TaskSpec(
        name="edge",
        build="vicinal.tasks.edge:EdgeTask",
        family="edge",
        summary="Predict a column of the edge table, such as a rating.",
        wording=Wording(heading="Predicting {label} for each edge"),
        defaults={
            "val_fraction": 0.1,
            "test_fraction": 0.1,
            "id_embeddings": "all",
            "layers": 1,
            "dropout": 0.3,
            "weight_decay": 1e-4,
            "averaging": 0.9,
            "patience": 40,
            "batch_size": 1024,
        },
    )
)
register_task(
    TaskSpec(
        name="link",
        build="vicinal.tasks.link:LinkTask",
        family="link",
        summary="Learn which links are missing. Then use predict with --pairs or --top.",
        wording=Wording(
            heading="Predicting links",
            examples="pairs",
            scored_unit="link",
            scored_remark=", each ranked among all the nodes on offer, and paired with a non-link",
        ),
        defaults={
            "val_fraction": 0.05,
            "test_fraction": 0.1,
            "dropout": 0.3,
            "weight_decay": 1e-4,
            "averaging": 0.8,
            "batch_size": 256,  # Each link comes with six other pairs.
            "coverage": 0,
        },
        takes_label=False,
        build_for_triples="vicinal.tasks.triples:TripleTask",
    )
)
register_task(
    TaskSpec(
        name="graph",
        build="vicinal.tasks.graph:GraphTask",
        family="graph",
        summary="Predict a property of molecules, or of other whole graphs.",
        wording=Wording(
            heading="Predicting {label} for each graph",
            size_title="Error by size",
            size_axis="nodes in the graph",
        ),
        defaults={
            "val_fraction": 0.1,
            "test_fraction": 0.1,
            "layers": 4,
            "dropout": 0.1,
            "norm": "batch",
            "residual": "plain",
            "input_linear": True,
            "lr": 0.002,
            "weight_decay": 1e-5,
            "epochs": 300,
            "patience": 30,
            "averaging": 0.7,
        },
        takes_graphs=True,
    )
)
register_task(
    TaskSpec(
        name="future",
        build="vicinal.tasks.future.task:FutureTask",
        family="future",
        summary="Predict what happens next to each row of one table of a database.",
        wording=Wording(
            heading="Predicting each entity's {label}",
            examples="examples",
            scored_unit="example",
            size_title="Error by history",
            size_axis="earlier events",
        ),
        defaults={
            "val_fraction": 0.15,
            "test_fraction": 0.15,
            "hidden": 32,
            "dropout": 0.2,
            "fanout": "16,4",
            "batch_size": 128,
            "lr": 0.003,
            "weight_decay": 0.002,
            "epochs": 100,
            "patience": 6,
            "averaging": 0.7,
            "refit": True,
        },
        takes_database=True,
    )
)
