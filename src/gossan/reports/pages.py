"""Fill the HTML templates. Text from users' files is always escaped."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gossan.reports.pictures import figure


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    loader = PackageLoader("gossan.reports")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters.update(percent="{:.0%}".format, grouped="{:,.0f}".format, figure=figure)
    templates.globals["script"] = _script
    templates.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return templates


def _script(name: str, package: str = "gossan.reports") -> Markup:
    """A script that is installed with a package, written into the page so that it works offline."""
    return Markup(f"<script>{(files(package) / name).read_text(encoding='utf-8')}</script>")
