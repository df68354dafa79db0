"""Filling a template, to make one offline page. Whatever is not `Markup` is escaped."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from simverdict.data import wording
from simverdict.data.numbers import briefly, count, digits_across, number, p_value, percent, rounded, with_error

FILTERS = (briefly, count, digits_across, number, p_value, percent, rounded, with_error)


def fill_page(template: str, **content: Any) -> str:
    """Return the page made by filling `template`, a file of templates/ that extends base.html."""
    environment = Environment(
        loader=PackageLoader("simverdict.report"),
        autoescape=True,
        optimized=False,  # a template is filled once, so this would only cost time
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {each.__name__: each for each in FILTERS} | {"counted": wording.count}
    environment.globals["source"] = _source
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    return environment.get_template(template).render(content)


def _source(name: str) -> Markup:
    """A script or style sheet of templates/, as it is."""
    return Markup((files("simverdict.report") / "templates" / name).read_text("utf-8"))
