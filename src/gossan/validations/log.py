"""Each task writes down its gates' results, so that they are published whether the run succeeds or fails."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from gossan.errors import GateError
from gossan.store.manifest import Gate


class Logged(BaseModel, frozen=True):
    gate: Gate
    confidential: bool
    quarantine: Path | None  # the rows that it set aside

    @property
    def public(self) -> Gate:
        """Without the values that it quotes from a confidential source."""
        return self.gate.without_values() if self.confidential else self.gate


@dataclass(frozen=True)
class GateLog:
    file: Path
    confidential: bool = False

    def note(self, gate: Gate, quarantine: Path | None = None) -> Gate:
        logged = Logged(gate=gate, confidential=self.confidential, quarantine=quarantine)
        with self.file.open("a", encoding="utf-8") as log:
            log.write(f"{logged.model_dump_json()}\n")
        return logged.public

    def require(self, gate: Gate, quarantine: Path | None = None) -> None:
        if not (shown := self.note(gate, quarantine)).passed:
            raise GateError(shown.complaint)


def read_gates(*files: Path) -> list[Logged]:
    """A gate that several tasks passed on their way to the same table counts once."""
    lines = (line for file in files if file.exists() for line in file.read_bytes().splitlines())
    return [Logged.model_validate_json(line) for line in dict.fromkeys(lines)]
