"""Spelling out the terms of the verdict, each where it first appears."""

import re

from simverdict.report.context import ReportContext

TERMS = {
    "SD": "Standard deviation: how widely values vary.",
    "skill": "The share of a baseline's squared error that a run removes: 1 is perfect, and 0 no better.",
    "AIC": "Akaike information criterion: lower is better.",
    "RMSE": "Root mean square error: the size of a typical miss, large ones counting most. 0 is perfect.",
    "MAE": "Mean absolute error: the size of the average miss. 0 is perfect.",
    "Cramér distance": "How far a run's distribution of values is from the observed one. 0 is a match.",
    "closest distribution": "That with the least Cramér distance, a column of the ranking. It compares which values "
    "occur, whenever they do.",
}


class Glossary:
    """The terms of a report that have not been explained yet, with their meanings."""

    def __init__(self, context: ReportContext) -> None:
        facts = [each for each in context.plot_data.facts.values() if each.label != each.title or each.own]
        self._unexplained = {each.label: each.meaning for each in facts if each.meaning} | TERMS
        if not context.has_numbers:
            self._unexplained["kappa"] = "Agreement beyond that of the run's own values, shuffled. 1 is perfect."
        if (scores := context.plot_data.scores) and scores.relative:
            self._unexplained["relative error"] = (
                f"A run's typical miss over the observed standard deviation, averaged over the {scores.kind}s. "
                "Lower is better."
            )

    def new_in(self, *texts: str) -> dict[str, str]:
        """The terms of these texts that no earlier one had, and their meanings."""
        text = " ".join(texts)
        found = [term for term in self._unexplained if re.search(rf"(?<![\w-]){re.escape(term)}(?![\w-])", text)]
        return {term: self._unexplained.pop(term) for term in sorted(found, key=text.index)}
