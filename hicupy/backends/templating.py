"""The Jinja2 templates, which lay out finished text and decide nothing."""

from functools import cache
from importlib import resources
from typing import Any

import jinja2


@cache
def _template(name: str) -> jinja2.Template:
    text = resources.files("hicupy.templates").joinpath(f"{name}.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    return environment.from_string(text)


def macros_in(template: str) -> dict[str, Any]:
    return {name: macro for name, macro in vars(_template(template).module).items() if name[0] != "_"}


def render(template: str, **values: object) -> str:
    return _template(template).render(**values)
