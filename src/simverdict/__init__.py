"""Which simulation is closest to the observations, which cannot be told apart from it, and is it any good?"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simverdict.errors import StudyError

if TYPE_CHECKING:
    from simverdict.api import rank, report, score
    from simverdict.measures.user import measure
    from simverdict.ranking.calibration.suggestions.suggest import suggest

__all__ = ["SNAKEFILE", "StudyError", "measure", "rank", "report", "score", "suggest"]

# A wheel carries the workflow inside the package; an editable install has it at the top of the checkout.
_packaged = Path(__file__).parent / "workflow"
SNAKEFILE = str((_packaged if _packaged.is_dir() else Path(__file__).parents[2] / "workflow") / "Snakefile")

# `report` is a function as well as a subpackage. Python binds a subpackage to its name only when it first loads it.
import_module("simverdict.report")
globals().pop("report", None)


def __getattr__(name: str) -> Any:
    # Every job imports this package, and most need neither pandas nor scipy.
    if name in ("rank", "report", "score"):
        return getattr(import_module("simverdict.api"), name)
    if name == "suggest":
        return import_module("simverdict.ranking.calibration.suggestions.suggest").suggest
    if name == "measure":
        return import_module("simverdict.measures.user").measure
    if name == "__version__":
        return import_module("importlib.metadata").version("simverdict")
    raise AttributeError(f"module 'simverdict' has no attribute {name!r}")
