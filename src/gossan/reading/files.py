"""What the readers share: fetching files for the length of a call, their gate, and the record of what was read."""

from __future__ import annotations

import io
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from gossan.config.files import Settings, files_in
from gossan.config.loading import Checked, checked, plain
from gossan.datasets.inputs import Inputs, gather_inputs, rename_copies
from gossan.errors import GateError, GossanError, InputError
from gossan.store.files import json_text
from gossan.store.fingerprints import Checksums, fingerprint
from gossan.store.manifest import Gate
from gossan.validations.gates import checked_directly

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class LocalFiles(NamedTuple):
    inputs: Inputs
    folder: Path  # for the reader to fill


class _Unhashed(Checksums):
    """Nothing is kept from one call to the next, so a file's name tells it apart."""

    def of(self, file: Path) -> str:
        return fingerprint(str(file))


def settings_of(model: type[Checked], kind: str, keys: Mapping[str, Any]) -> Checked:
    return checked(model, {"kind": kind} | plain(keys), f"Reading {kind}")


@contextmanager
def fetched(settings: Settings) -> Iterator[LocalFiles]:
    """Downloads and unpacked archives last until the block ends. Relative paths start from the working directory."""
    with TemporaryDirectory(prefix="gossan-", ignore_cleanup_errors=True) as scratch, checked_directly():
        root = Path(scratch)
        inputs = gather_inputs(files_in(settings), Path.cwd(), root / "copies", "read", _Unhashed(root / "memo"), [])
        (root / "read").mkdir()
        try:
            yield LocalFiles(inputs, root / "read")
        except GossanError as error:
            rename_copies(error, inputs.copies)
            raise


def require(gate: Gate) -> None:
    if not gate.passed:
        raise GateError("\n".join(next(check for check in gate.checks if not check.passed).examples))


def notes(folder: Path, facts: Mapping[str, Any]) -> dict[str, Any]:
    """The result's `attrs`. They are text, which pandas need not copy at each step, and any format can save."""
    rows = "".join(file.read_text(encoding="utf-8") for file in folder.glob("quarantine.csv"))
    if count := facts.get("rows", {}).get("quarantined"):
        log.warning("%s rows were set aside, in whole or in part. gossan.quarantined() lists them.", f"{count:,}")
    return {"assumed": json_text(facts), "quarantined": rows}


def quarantine_table(rows: str) -> pd.DataFrame:
    import pandas as pd

    from gossan.validations.rows import QUARANTINE_HEADER

    table = pd.read_csv(io.StringIO(QUARANTINE_HEADER + rows), dtype=str, keep_default_na=False)
    return table.drop(columns="source").astype({"row": int})


def require_distinct(names: list[str], file: object) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            file, f"has several layers or columns called '{twice[0]}'", "Choose among them, or rename one."
        )
