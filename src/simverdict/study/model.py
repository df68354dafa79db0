"""What a study's simulations are made with, so that those of two models are never ranked together."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from simverdict.data.wording import listed
from simverdict.errors import StudyError, unreadable
from simverdict.storage import read_json
from simverdict.study.placeholders import as_text, names_in
from simverdict.study.ranking import RankingStudy
from simverdict.study.simulate import MODEL

SCRIPTS = (".py", ".r", ".jl", ".m", ".sh", ".pl", ".ncl", ".jar")
# A file of the study's folder in a command, as a bare word or in quotes.
BARE, QUOTED = re.compile(r"""\{study\}["']?/([^\s"'<>|;&()]+)"""), re.compile(r"""\{study\}/["']?([^"']+)["']""")
OTHER_SEEDS = "`simulate.members` has changed"
MAX_TEMPLATE_BYTES = 100_000_000

Model = dict[str, Any]  # as model.json holds it


def model_of(study: RankingStudy) -> Model:
    """Describe the model as it is now: its command, and the digests of its templates and programs."""
    simulate, templates = study.simulating, read_templates(study)
    used = {name for text in (simulate.command, *map(as_text, templates.values())) for name in names_in(text)}
    varied = [name for name, limits in (study.space or {}).items() if len(limits.values or "..") > 1]
    if unused := [f"`{{{name}}}`" for name in varied if name not in used]:
        raise StudyError(
            f"Neither `simulate.command` nor a template has {listed(unused)}, so the model would never be given all "
            "of `space`."
        )
    return {
        "command": simulate.command,
        "templates": {name: hashlib.sha256(content).hexdigest() for name, content in templates.items()},
        "programs": {name: _digest(study.folder / name) for name in _programs(study)},
        "members": sorted(simulate.members),
    }


def files_of_model(study: RankingStudy) -> list[Path]:
    """Return the paths of the templates, and of the programs that the command names."""
    return [*map(study.locate, study.simulating.templates or ()), *(study.folder / name for name in _programs(study))]


def read_templates(study: RankingStudy) -> dict[str, bytes]:
    """Return the content of each template, by its name in a run's folder."""
    found = {}
    for path in map(study.locate, study.simulating.templates or ()):
        try:
            if path.stat().st_size > MAX_TEMPLATE_BYTES:
                raise StudyError(f"`simulate.templates`: {path} is over {MAX_TEMPLATE_BYTES:,} bytes, the limit.")
            found[path.name] = path.read_bytes()
        except OSError as error:
            raise unreadable("simulate.templates", path, error) from None
    return found


def change_of_model(study: RankingStudy) -> str | None:
    """Say what differs from the model that the simulations were begun with. None if nothing does, or none was."""
    now, path = model_of(study), study.simulations_folder / MODEL
    try:
        before = read_json(path)
        if before["members"] != now["members"]:
            return OTHER_SEEDS
        if before["command"].strip() != now["command"].strip():
            return f"`simulate.command` has changed from `{before['command'].strip()}`"
        for kind in ("templates", "programs"):
            if changed := sorted(dict(before[kind].items() ^ now[kind].items())):
                return f"The {kind[:-1]} {changed[0]} has changed"
        return None
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError, AttributeError):
        return f"{study.label(path)} is damaged, so the model may have changed"


def two_models(study: RankingStudy, change: str) -> StudyError:
    """Return the error that keeps a changed model's runs from joining the earlier ones."""
    folder = study.label(study.simulations_folder)
    return StudyError(
        f"{change}. The runs in {folder}/ were made before that, and two models must not be mixed. Undo the change; "
        f"or rename {folder}/ to start again; or, if the model's output is the same as before, delete {folder}/{MODEL}."
    )


def _programs(study: RankingStudy) -> list[str]:
    """Return the scripts and executables that the command names. Its other files may be ones that it writes."""
    names = {name for spelling in (BARE, QUOTED) for name in spelling.findall(study.simulating.command)}
    return sorted(name for name in names if _is_program(study.folder / name))


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix.lower() in SCRIPTS or os.access(path, os.X_OK))  # noqa: PTH113


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable("simulate.command", path, error) from None
