"""Environment variables in a study's paths, written as `$NAME` or `${NAME}`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from simverdict.errors import StudyError

VARIABLE = re.compile(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}", re.ASCII)


def expanded(path: str, folder: Path, variables: Mapping[str, str]) -> str:
    """Return a path with its variables filled in. A file or folder whose name really holds a `$` stays as it is."""

    def value_of(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        as_written = path[: found.end()] + re.split(r"[/:]", path[found.end() :])[0]
        if os.path.lexists(folder / os.path.expanduser(as_written)):  # noqa: PTH111
            return found[0]
        if not variables.get(name):  # an empty one would make a path from the root
            raise StudyError(
                f"`{path}` needs the environment variable {name}, which is not set. Try `export {name}=…`."
            )
        return variables[name]

    return VARIABLE.sub(value_of, path)


def variables_in(text: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Return those of the variables that a text names."""
    names = {found[1] or found[2] for found in VARIABLE.finditer(text)}
    return {name: variables[name] for name in sorted(names) if name in variables}
