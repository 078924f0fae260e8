"""Takes a request to its outcome: a model, its predictions, its scores and the verdict."""

from dataclasses import replace

from vicinal.io.text_model import TextModel
from vicinal.notes import Notes
from vicinal.selection.budget import Budget
from vicinal.selection.memory import estimated_bytes
from vicinal.selection.repeating import Repeat, as_before, read_repeats
from vicinal.selection.scoring import over_seeds
from vicinal.selection.trial import Outcome, Trial
from vicinal.settings import Request
from vicinal.training import Run, clock
from vicinal.training.planning import with_batches_for_every_rank

_MUCH_MEMORY = 4e9  # A job of more bytes than this may not fit in a laptop.
_SCORE_KEYS = "verdict", "validation", "test", "baselines", "rows", "chosen", "folds"


def solve(request: Request, run: Run) -> Outcome:
    started = clock.now()
    request = with_batches_for_every_rank(request)
    settings = request.settings
    repeats: list[Repeat | None] = [None] * settings.seeds
    if settings.repeat:
        earlier = read_repeats(request)
        request = as_before(request, earlier[0], run.notes)
        repeats = [*earlier]

    if name := request.settings.text_model:
        run = replace(run, text_model=TextModel.named(name, run.device, run.notes))
    trial = Trial(request, run, repeats[0], suffix="")
    budget = Budget(trial.first, started, bool(settings.repeat), run.notes)
    memory = estimated_bytes(trial.first, budget.search_seconds, run)
    if memory:
        tell = run.notes.say if memory > _MUCH_MEMORY else run.notes.detail
        tell(f"The job needs about {memory / 1e9:.1f} GB of memory.")
    trial.choose(budget, seed_number=0)
    outcome = trial.outcome()
    outcome.metrics["estimated_gigabytes"] = round(memory / 1e9, 1) if memory else None
    if settings.seeds == 1:
        return outcome

    metrics = outcome.metrics
    runs = [{"seed": settings.seed} | {key: metrics[key] for key in _SCORE_KEYS if key in metrics}]
    quiet = replace(run, notes=Notes(quiet=True))
    for number in range(1, settings.seeds):
        if run.checkpoint.should_stop():
            break
        run.notes.progress(f"Training again, in run {number + 1} of {settings.seeds}...")
        seed = (settings.seed + number) % 2**32
        own = request.with_given({"seed": seed})
        trial = Trial(own, quiet, repeats[number], suffix=f" (run {number + 1})")
        trial.choose(budget, number)
        runs.append({"seed": seed, **trial.scores()})
    interrupted = {"interrupted": True} if run.checkpoint.stopped_early else {}
    return outcome._replace(metrics=metrics | {"seeds": over_seeds(runs)} | interrupted)
