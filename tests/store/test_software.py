import ast
import sys
from importlib.metadata import packages_distributions

import pytest

from gossan.jobs import Kind
from gossan.sources import KINDS
from gossan.store import software
from gossan.store.manifest import JOB_KINDS

PAGES = (".html", ".js")
TILE_MAKERS = [*sorted(set(KINDS.values())), "gossan.sources.derived", "gossan.sources.cube", "gossan.sources.area"]
JOB_STEPS = [Kind(kind).module(step) for kind in JOB_KINDS for step in ("sampling", "training", "scoring")]


@pytest.mark.parametrize("module", [*TILE_MAKERS, *JOB_STEPS])
def test_neither_a_page_nor_the_orchestrator_remakes_tiles_or_models(module):
    files, libraries = software.dependencies(module)
    assert not [file for file in files if file.suffix in PAGES or file.parent.name == "flows"]
    assert not libraries & {"prefect", "jinja2", "plotly"}


@pytest.mark.parametrize("kind", JOB_KINDS)
def test_a_report_is_remade_when_its_page_changes(kind):
    files, _ = software.dependencies(Kind(kind).module("report"))
    assert {"frame.html", "plots.js"} <= {file.name for file in files}


def test_a_step_depends_on_its_own_libraries_and_tables():
    assert "torch" in software.dependencies("gossan.jobs.prospectivity.training").libraries
    files, libraries = software.dependencies(KINDS["geochem"])
    assert {"pyarrow", "polars"} <= libraries
    assert "torch" not in libraries
    assert "vocabulary.yaml" in {file.name for file in files}


def test_an_upgrade_changes_only_the_steps_that_use_the_library(monkeypatch):
    def versions():
        return [software.software.__wrapped__(each) for each in (KINDS["raster"], "gossan.jobs.prospectivity.training")]

    raster, training = versions()
    installed = software._installed
    monkeypatch.setattr(software, "_installed", lambda name: "99" if name == "torch" else installed(name))
    assert versions()[0] == raster
    assert versions()[1] != training


def test_every_import_that_python_sees_is_found_and_has_a_version():
    distributions = packages_distributions()
    for file in software.PACKAGE.rglob("*.py"):
        found = software._direct_dependencies(file)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                continue
            for name in names:
                top = name.partition(".")[0]
                if top == "gossan":
                    own = software._files_of(name) or software._files_of(name.rpartition(".")[0])
                    assert set(own) <= found.files | {software.PACKAGE / "__init__.py"}, (file, name)
                elif top not in sys.stdlib_module_names:
                    library = software.DISTRIBUTIONS.get(top, top)
                    assert library in found.libraries, (file, name)
                    assert software._installed(library), distributions[top]
