"""Sphinx's settings. The site is built from the repository's root, so that one link works in both."""

import shutil

from sphinx.application import Sphinx

import gossan

SECTIONS = {
    "Start": "tutorial gallery glossary",
    "How to": "national-updates data-engineering python",
    "Your data": "project-file drafting paths geochemistry geophysics drillholes core-scans layers gates",
    "Jobs": "models reports core-grades block-models deposit-types",
    "Publishing": "releases reading viewer updates operations deployment",
    "Reference": "reference api performance architecture",
}

project = "Gossan"
release = gossan.__version__
root_doc = "README"
include_patterns = ["*.md", "docs/*.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

suppress_warnings = ["misc.highlighting_failure", "myst.header"]  # matters of looks, which must not fail a build
myst_heading_anchors = 4
myst_enable_extensions = ["html_image"]
default_role = "code"
autodoc_typehints = "none"  # the docstrings give the types, with their units
autosummary_generate = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "Gossan"
html_show_copyright = False
html_copy_source = False


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """The sidebar hangs from the README. A page that is in no section appears under "More"."""
    if name != root_doc:
        return
    sections = {title: [f"docs/{page}" for page in pages.split()] for title, pages in SECTIONS.items()}
    sections["More"] = sorted(app.env.found_docs.difference([root_doc], *sections.values()))
    for title, pages in sections.items():
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {title}", *pages, "```", ""])


def copy_home_page(app: Sphinx, error: Exception | None) -> None:
    """Web servers look for `index.html`."""
    if not error:
        shutil.copyfile(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("build-finished", copy_home_page)
