"""Filling a template, to make one offline page. Whatever is not `Markup` is escaped."""

import zlib
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from simverdict.data import wording
from simverdict.data.numbers import briefly, count, digits_across, number, p_value, percent, rounded, with_error

FILTERS = (briefly, count, digits_across, number, p_value, percent, rounded, with_error)


def fill_page(template: str, **content: Any) -> str:
    """Return the page made by filling `template`, a file of templates/ that extends base.html."""
    return _environment().get_template(template).render(content)


def load_templates() -> None:
    """Load every template now, for a page that is to be filled later."""
    for name in _environment().list_templates(["html"]):
        _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("simverdict.report"),
        autoescape=True,
        bytecode_cache=_compiled_templates(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {each.__name__: each for each in FILTERS} | {"counted": wording.count}
    environment.globals["source"] = _source
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    return environment


class _Compiled(FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a full disk costs only time
            super().dump_bytecode(bucket)


def _compiled_templates() -> FileSystemBytecodeCache | None:
    """Compiling takes ten times as long as filling, so Jinja keeps the result in a temporary folder of the user's."""
    try:
        return _Compiled(pattern=f"simverdict-{jinja2.__version__}-{zlib.crc32(Path(__file__).read_bytes())}-%s")
    except (OSError, RuntimeError):  # it has none that is safe
        return None


def _source(name: str) -> Markup:
    """A script or style sheet of templates/, as it is."""
    return Markup((files("simverdict.report") / "templates" / name).read_text("utf-8"))
