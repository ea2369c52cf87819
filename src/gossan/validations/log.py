"""Each task writes down its gates' results, so that they are published whether the run succeeds or fails."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from gossan.errors import GateError
from gossan.store.manifest import Check, Gate


class LoggedGateError(GateError):
    """Its words hold nothing confidential."""


class Logged(BaseModel, frozen=True):
    gate: Gate
    confidential: bool
    quarantine: Path | None  # the rows that it set aside

    @property
    def public(self) -> Gate:
        """Of a confidential subject, only the verdict: even a rule's words may hold its ranges, or its names."""
        gate = self.gate
        if not self.confidential:
            return gate
        reason = f"{gate.subject} failed its {gate.edge} gate. It is confidential, so the reasons are kept private."
        verdict = Check(
            expectation="its confidential checks pass",
            passed=gate.passed,
            failures=sum(check.failures for check in gate.checks) if gate.passed else 1,
            examples=[] if gate.passed else [reason],
        )
        return Gate(edge=gate.edge, subject=gate.subject, checks=[verdict])


@dataclass(frozen=True)
class GateLog:
    file: Path
    confidential: bool = False
    public_subjects: frozenset[str] = frozenset()  # the exceptions, in a confidential log of several subjects

    def note(self, gate: Gate, quarantine: Path | None = None) -> Gate:
        confidential = self.confidential and gate.subject not in self.public_subjects
        logged = Logged(gate=gate, confidential=confidential, quarantine=quarantine)
        with self.file.open("a", encoding="utf-8") as log:
            log.write(f"{logged.model_dump_json()}\n")
        return logged.public

    def require(self, gate: Gate, quarantine: Path | None = None) -> None:
        if not (shown := self.note(gate, quarantine)).passed:
            raise LoggedGateError(shown.complaint)


def read_gates(*files: Path) -> list[Logged]:
    """A gate that several tasks passed on their way to the same table counts once."""
    lines = (line for file in files if file.exists() for line in file.read_bytes().splitlines())
    return [Logged.model_validate_json(line) for line in dict.fromkeys(lines)]
