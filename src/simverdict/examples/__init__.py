"""Example studies, written with their data."""

from importlib import import_module
from pathlib import Path

from simverdict.errors import StudyError
from simverdict.study.messages import did_you_mean

EXAMPLES = {
    "erosion": ("erosion", "write_erosion"),
    "basins": ("basins", "write_basins"),
    "epidemic": ("epidemic", "write_epidemic"),
    "calibrate": ("calibrate", "write_calibrate"),
    "flood": ("flood", "write_flood"),
    "coast": ("coast", "write_coast"),
    "forecast": ("forecast", "write_forecast"),
    "distributions": ("distributions", "write_distributions"),
    "point_pattern": ("choice", "write_point_pattern"),
    "likelihood": ("choice", "write_likelihood"),
}


def write_example(folder: Path, name: str) -> None:
    """Write the example study `name`, with its data, into a folder that is new or empty."""
    if name not in EXAMPLES:
        raise StudyError(
            f"There is no example `{name}`; choose from {', '.join(EXAMPLES)}.{did_you_mean(name, EXAMPLES)}"
        )
    if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
        raise StudyError(f"{folder} is not an empty folder, and an example overwrites nothing. Name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    module, function = EXAMPLES[name]
    getattr(import_module(f"simverdict.examples.{module}"), function)(folder)
