"""Names the options that the user gave, and that made no difference to any model."""

from vicinal.notes import Notes
from vicinal.options import Architecture, Training, no_effect, option_names
from vicinal.selection.choice import Choice

# These act on the whole job. Every other option has an effect only if a model's spec lists it.
JOB_OPTIONS = (
    *("model", "coverage", "baselines", "seed", "seeds", "refit"),
    *("time_budget", "repeat", "resume", "device", "text_model"),
)


def warn_of_unused_options(choice: Choice, notes: Notes) -> None:
    request = choice.problem.request
    wanted = request.settings
    models = [each.settings for each in choice.candidates.values()]
    reason = "on any model that was fitted"
    if not request.is_auto:
        models = [choice.lead.settings]
        reason = f"on --model {request.model} here"
    if request.roles.weight and not any(each.edge_inputs for each in models):
        notes.warn(no_effect("weight", reason))
    # The plan of a repeated run brings a fan-out that the user did not give.
    exempt = [*JOB_OPTIONS, "fanout"] if wanted.repeat else JOB_OPTIONS
    for name in option_names(Architecture, Training):
        if name not in request.given or name in exempt:
            continue
        value = getattr(wanted, name)
        is_used = any(
            name in each.effective_options and getattr(each, name) == value for each in models
        )
        if name == "reverse_messages" and not choice.problem.traits.is_directed:
            notes.warn(no_effect(name, "without --directed"))
        elif not is_used:
            notes.warn(no_effect(name, reason))
