"""The last step of every kind of study."""

import shutil
from pathlib import Path

from simverdict.cache import build
from simverdict.cache.pruning import drop_replaced_batches
from simverdict.storage import RESULT_NAMES, real


def publish(plan: Path, *outputs: Path) -> None:
    """Put a build's results in the results folder, and at the rule's `outputs` if a storage plugin has moved those."""
    folder = build.BuildFolder(plan.parent)
    build.publish(folder)
    drop_replaced_batches(folder)
    results = Path(folder.plan["results"])
    for output in outputs:
        if output.name in RESULT_NAMES and real(output.parent) != results:
            shutil.copyfile(results / output.name, output)
