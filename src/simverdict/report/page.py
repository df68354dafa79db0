"""Filling a template and writing it as one offline page. Whatever is not `Markup` is escaped."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from simverdict.report import numbers
from simverdict.storage import write_text


def write_page(path: Path, template: str, **content: Any) -> None:
    """`template` names a file of templates/ that extends base.html. The functions of `numbers` are its filters."""
    environment = Environment(
        loader=PackageLoader("simverdict.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(numbers, name) for name in numbers.__all__}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    write_text(path, environment.get_template(template).render(content))
