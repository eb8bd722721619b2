"""Findings about a download that need an organizer's decision, and recording that decision."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from competition.models import Competition, Download, Phase, ResultVisibility, User, list_phases, record_audit_entry
from competition.permissions.gold_visibility import (
    NEAR_COPY,
    SORTED_ITEMS,
    WITH_IDS,
    Confirmation,
    Leak,
    find_secret_leaks,
    get_confirmation,
    get_search_errors,
    list_scoring_versions,
)


def confirm_findings(download: Download, confirmations: Collection[Confirmation], actor: User | None) -> None:
    """Accept the search errors, or the matches with existing golds. A gold added later is still protected."""
    competition = download.phase.subtask.competition
    unconfirmed = download.unconfirmed_findings
    if Confirmation.UNSEARCHABLE in confirmations and (errors := get_search_errors(unconfirmed)):
        accepted = (finding for finding in unconfirmed if get_confirmation(finding) == Confirmation.UNSEARCHABLE)
        download.confirmed_findings += sorted(accepted)
        action = f"Confirmed that the download {download} of {download.phase} holds no secret gold."
        record_audit_entry(competition, actor, f"{action} It could not be searched. {' '.join(errors)}")
    matches = {
        (finding, str(version.phase))
        for version in (list_scoring_versions(competition.pk) if Confirmation.MATCH in confirmations else ())
        for finding in unconfirmed
        & {*version.part_fingerprints, WITH_IDS + version.fingerprint, SORTED_ITEMS + version.fingerprint}
    }
    if matches:
        download.confirmed_findings += sorted({finding for finding, _ in matches})
        phases = ", ".join(sorted({phase for _, phase in matches}))
        action = f"Confirmed the download {download} of {download.phase}, although it matches the gold of {phases}."
        record_audit_entry(competition, actor, action)
    download.save(update_fields=["confirmed_findings"])


def get_pending_confirmations(phase: Phase) -> list[tuple[Download, dict[Confirmation, str]]]:
    """Each download with its unconfirmed findings. Search errors are listed before any gold is secret, too."""
    matches = [leak for leak in find_leaks(phase.subtask.competition) if leak.confirmation == Confirmation.MATCH]
    rows = []
    for download in phase.downloads.select_related("file"):
        errors = get_search_errors(download.unconfirmed_findings)
        pending = {Confirmation.UNSEARCHABLE: f"It cannot be searched for a gold. {errors[0]}"} if errors else {}
        if messages := [leak.message for leak in matches if leak.download == download]:
            pending[Confirmation.MATCH] = " ".join(dict.fromkeys(messages))
        rows.append((download, pending))
    return rows


def find_leaks(competition: Competition, phases: list[Phase] | None = None) -> list[Leak]:
    """Return the leaks that withhold a download, and those that only block the checklist.

    `phases` are all phases of `competition`, if the caller has loaded them.
    """
    phases = phases or list(list_phases(competition))
    released_downloads: dict[int, list[Download]] = defaultdict(list)
    for download in Download.objects.filter(phase__subtask__competition=competition, is_withheld=False).select_related(
        "file", "phase"
    ):
        released_downloads[download.phase.subtask_id].append(download)
    last_phases = {phase.subtask_id: phase for phase in phases if phase.scoring}
    leaks = find_secret_leaks(competition)
    for phase in phases:
        released = released_downloads[phase.subtask_id]
        if phase.state in ("upcoming", "open"):
            leaks += find_phase_leaks(phase, released, is_last=last_phases.get(phase.subtask_id) == phase)
    return leaks


def find_phase_leaks(phase: Phase, downloads: list[Download], *, is_last: bool) -> Iterator[Leak]:
    """Releasing a trial's whole gold is common, but releasing the last phase's gold or a near copy is a leak."""
    if phase.scoring is None:
        return
    fingerprint = phase.scoring.fingerprint
    exact_findings = {fingerprint, WITH_IDS + fingerprint}
    is_released = any(exact_findings.intersection(download.fingerprints) for download in downloads)
    partial_findings = {NEAR_COPY + fingerprint, *phase.scoring.part_fingerprints}
    is_secret = phase.results == ResultVisibility.BLIND or phase.scoring.split_rule
    for download in downloads:
        findings = download.unconfirmed_findings
        if is_last and exact_findings & findings:
            message = f"A download holds the gold of {phase}, so teams can copy the answers: {download}."
        elif partial_findings & findings and not (is_released or phase.scoring.program_id):
            message = f"{download} holds much of the gold of {phase}, so teams can copy the answers."
        elif is_secret and SORTED_ITEMS + fingerprint in findings:
            message = (
                f"The gold of {phase} is sorted by label, so the order of its items in {download} reveals the answers. "
                "Shuffle the items of both files, and assign any ids after shuffling."
            )
        else:
            continue
        yield Leak(download, phase, Confirmation.MATCH, message)
