"""Choose the root cause among those that a text shows: for a run, and for a user's log."""

import itertools
from collections.abc import Iterable, Sequence

from wheelproof.diagnosis.catalogue import Finding
from wheelproof.diagnosis.ids import CauseId
from wheelproof.diagnosis.scan import as_shown, diagnose, scan
from wheelproof.diagnosis.words import MAX_TYPED_BYTES, causes_with_words
from wheelproof.text import one_line

_IMPORT_ERRORS = ("ImportError: ", "ModuleNotFoundError: ")


def root_cause(error: str, log: str, *, machine_is_sound: bool = False) -> Finding | None:
    """Why a process failed with `error`. The log counts when the error is only a symptom.

    With `machine_is_sound`, complaints about the machine are passed over.
    """

    def causes_in(text: str) -> list[Finding]:
        return [f for f in diagnose(text) if not (machine_is_sound and f.cause.is_the_machines)]

    direct = causes_in(error)
    if direct and not direct[0].cause.symptom:
        return _enrich_from_log(direct[0], log)
    findings = causes_in(f"{log}\n{error}")
    if any(f.cause.layer == "load" and not f.cause.noisy for f in findings):
        return _noise_last(findings)[0]
    # Nothing failed to load, so what healthy runs also print explains nothing; and a complaint
    # about the machine may come from any library that looked for another vendor's GPU.
    named = {f.cause.id for f in direct}
    stray = (f for f in findings if f.cause.noisy or (f.cause.layer == "host" and f.cause.symptom))
    doubtful = {f.cause.id for f in stray} - named
    return next((f for f in findings if f.cause.id not in doubtful), None)


def _enrich_from_log(finding: Finding, log: str) -> Finding:
    logged, clues = scan([log.encode(errors="replace")], lambda cause: cause is finding.cause)
    finding.clues |= clues
    if logged and not finding.details:
        finding.details = logged[0].details
    return finding


def explain_log(pieces: Iterable[bytes]) -> list[Finding]:
    """Return the causes that a log shows, the root cause first and possible noise last.

    A person gives this text, so it may be wrapped, or just a few words of an error. Harmless
    causes come only if there is no other.
    """
    pieces, start = iter(pieces), b""
    for piece in pieces:
        start += piece
        if len(start) > MAX_TYPED_BYTES:
            break
    seen, _ = scan(itertools.chain([start], pieces), lambda cause: True, may_be_wrapped=True)
    findings = [finding for finding in seen if not finding.cause.harmless] or seen
    if not findings and len(start) <= MAX_TYPED_BYTES:
        typed = as_shown(start).decode("utf-8-sig", errors="replace")
        causes = causes_with_words(typed)
        return [Finding(cause, one_line(typed), is_from_words=True) for cause in causes]
    findings = [finding for finding in findings if not _is_full_memory(finding)]
    return _noise_last(_without_vague(findings))


def _without_vague(findings: list[Finding]) -> list[Finding]:
    """Drop the vague findings. If all others may be noise, keep the first that is new."""
    exact = [finding for finding in findings if not finding.cause.vague]
    if not all(may_be_noise(finding, findings) for finding in exact):
        return exact
    vague = [finding for finding in findings if finding.cause.vague and not diagnose(finding.line)]
    return exact + vague[:1] or findings


def _is_full_memory(finding: Finding) -> bool:
    """Say whether ROCm shut a queue down only because device memory was full, which is no fault."""
    if finding.cause.id != CauseId.QUEUE_ABORTED:
        return False
    return any(other.cause.id == CauseId.OUT_OF_MEMORY for other in diagnose(finding.line))


def may_be_noise(finding: Finding, findings: Sequence[Finding]) -> bool:
    """Say whether a healthy run could have printed this finding's line, given the other findings.

    Libraries complain as they look for optional parts and for other vendors' GPUs. Such a
    complaint counts once the log also says that a plugin or a provider did not load.
    """
    if finding.cause.harmless:
        return True
    if len(findings) == 1 and finding.is_last_line and finding.line.startswith(_IMPORT_ERRORS):
        return False
    if any(other.cause.symptom and other.cause.layer == "load" for other in findings):
        return False
    return finding.cause.noisy or (finding.cause.symptom and finding.cause.layer == "host")


def _noise_last(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: may_be_noise(finding, findings))
