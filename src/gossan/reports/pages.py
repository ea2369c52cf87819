"""Fill the HTML templates. Text from users' files is always escaped."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gossan.reports.pictures import figure

SHARED = "gossan.reports"


def render(template: str, package: str = SHARED, /, **values: Any) -> str:
    """The template is looked for in the package's `templates`, and then among the shared ones."""
    return _templates(package).get_template(template).render(values)


def write_job_page(folder: Path, package: str, finding: str, data: Mapping[str, Any], /, **values: Any) -> None:
    """Fill a job's `templates/report.html`. `data` is for the page's scripts, and `values` for its text.

    The page includes one of the job's own `scripts` as `script("scripts/name.js", package)`. The caller's
    module must name both folders, which is how `store.software` counts them in its version.
    """
    page = render("report.html", package, package=package, finding=finding, data=data, **values)
    (folder / "report.html").write_text(page, encoding="utf-8")


@cache
def _templates(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader(SHARED)])
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters.update(percent="{:.0%}".format, grouped="{:,.0f}".format, figure=figure)
    templates.globals["script"] = _script
    templates.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return templates


def _script(name: str, package: str = SHARED) -> Markup:
    """A script that is installed with a package, written into the page so that it works offline."""
    return Markup(f"<script>{(files(package) / name).read_text(encoding='utf-8')}</script>")
