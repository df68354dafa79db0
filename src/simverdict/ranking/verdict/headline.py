"""The verdict in a few lines: who leads, who is tied, whether it is any good, and the caution that matters most."""

import re
from collections.abc import Iterator, Sequence

from simverdict.data.wording import count
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.verdict.cautions import Caution
from simverdict.ranking.verdict.closeness import in_brief
from simverdict.ranking.verdict.closest import closest
from simverdict.ranking.verdict.standing import on_references, ties_in_brief

MOST_WORDS = 60
MISREAD = "Check how the data were read: the verdict says why."
HEEDED = "Read the verdict's cautions too."


def headline(scorecard: Scorecard, suspicions: Sequence[str], cautions: Sequence[Caution]) -> str:
    """Return the fullest wording that has at most 60 words. `cautions` come in order of importance."""
    for sentences in _wordings(scorecard, suspicions, cautions):
        if len(words := " ".join(sentences).split()) <= MOST_WORDS:
            return " ".join(words)
    return " ".join(words[:MOST_WORDS]) + "…"  # names of very many words


def _wordings(scorecard: Scorecard, suspicions: Sequence[str], cautions: Sequence[Caution]) -> Iterator[list[str]]:
    """Yield ever shorter wordings. The names of tied runs go first, then details of the leader, then the caution's."""
    overall, lacking = scorecard.overall, ""
    unbeaten = {name: outcome for name, outcome in scorecard.against_references.items() if outcome != "beaten"}
    if scorecard.lost:
        fault = "its own" if len(scorecard.lost) == 1 else "theirs"
        lacking = f"The ranking lacks {count(len(scorecard.lost), 'run')}, through no fault of {fault}."
    if unbeaten:
        caution, least = _first_sentence(on_references(overall, unbeaten)), "It does not clearly beat every reference."
    elif cautions and not lacking:
        caution, least = cautions[0].brief or _first_sentence(cautions[0].finding), HEEDED
    else:
        caution = least = ""
    endings = [caution, least]
    if suspicions:
        endings = [f"The data may have been misread. {_first_sentence(suspicions[0])}", f"{caution} {MISREAD}", MISREAD]
    opening, good = [lacking, closest(overall, briefly=True)], in_brief(overall)
    yield [*opening, ties_in_brief(overall, named=True), *good, endings[0]]
    opening.append(ties_in_brief(overall, named=False))
    for last in endings:
        yield [*opening, *good, last]
        yield [*opening, good[0], last]


def _first_sentence(text: str) -> str:
    # A full stop after a short word may end an abbreviation in a name, such as "St. Louis".
    return re.split(r"(?<=[^\s]{4}\.) (?=[A-Z])", text, maxsplit=1)[0]
