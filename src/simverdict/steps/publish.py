"""The last step of every kind of study."""

from pathlib import Path

from simverdict.engine import stage


def publish(folder: Path) -> None:
    stage.publish(stage.Stage(folder))
