"""The job that fits a point process or draws one chain. It reads its own task file, and nothing else."""

from pathlib import Path

from simverdict.errors import StudyError
from simverdict.model_choice.fitting import carry_out
from simverdict.storage import load_record, save_record


def sample(entry: Path) -> None:
    """Carry out the task beside an entry of the cache, and save its result as that entry."""
    try:
        save_record(entry, carry_out(load_record(entry.with_suffix(".task"))))
    except StudyError as error:
        # A seeded chain would explode again at each retry. So the message is the result, and the review raises it.
        save_record(entry, str(error))
