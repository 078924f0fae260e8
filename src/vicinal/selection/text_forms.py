"""Chooses between TF-IDF, embeddings and both, by a quick model on each."""

from vicinal.options import BOTH, EMBEDDINGS, TFIDF
from vicinal.selection.candidates import Candidate, Candidates

TITLES = {EMBEDDINGS: "embeddings", TFIDF: "TF-IDF", BOTH: "TF-IDF and embeddings"}
_SHARE_OF_TIME = 0.25
_HANDICAP = 1.05  # Both forms together train several times slower, so they must be clearly better.


def ranked_text_forms(candidates: Candidates) -> list[str]:
    """List the forms with the best first, or none if there is no choice to make.

    The quick models stay among the candidates, so that a blend can take several forms.
    """
    problem = candidates.problem
    request = problem.request
    text_model = candidates.run.text_model
    if text_model is None or "text_features" in request.given or len(problem.validation) == 0:
        return []
    probe = problem.task.text_probe(problem)
    probes = {
        form: candidates.new(f"{probe['model']} on {title}", {**probe, "text_features": form})
        for form, title in TITLES.items()
    }
    first, *others = probes.values()
    candidates.fit(first, _SHARE_OF_TIME / len(probes), is_optional=True)
    if not text_model.has_columns:  # Some tasks find their columns only when a model asks.
        return [EMBEDDINGS]
    candidates.fit_all(others, _SHARE_OF_TIME * len(others) / len(probes), is_optional=True)

    def loss(each: Candidate) -> float:
        truth = problem.validation.truth
        return problem.targets.validation_loss(each.validation_outputs, truth, is_tempered=True)

    losses = {form: loss(each) for form, each in probes.items() if each in candidates.fitted}
    ranked = sorted(losses, key=lambda form: losses[form] * (_HANDICAP if form == BOTH else 1))
    if len(ranked) > 1:
        candidates.run.notes.detail(f"Validation prefers {TITLES[ranked[0]]} for the text.")
    return ranked
