"""The job handler for format checks."""

from typing import Any

from django.conf import settings

from competition.evaluation.diagnosis import explain_refusal
from competition.evaluation.runner import get_gold, read_stored_predictions
from competition.jobs.leases import build_invalid_fields, finish_job_atomically
from competition.models import BackgroundJob, Phase, Status, StoredFile
from scoring import read_predictions
from scoring.errors import InvalidFile
from scoring.item_scorers.execution import ItemScorerFailed
from scoring.readers.archives import list_member_names, read_members
from scoring.sandbox import SandboxUnavailable


def check_file(job: BackgroundJob) -> None:
    """The arguments have either `phase`, or `routes`, which maps the upload's paths to phases."""
    file, arguments = StoredFile.objects.get(pk=job.arguments["file"]), job.arguments
    job_fields: dict[str, object]
    try:
        job_fields = (
            check_routed_files(file, arguments["routes"])
            if "routes" in arguments
            else check_single_file(file, arguments["phase"])
        )
    except InvalidFile as error:
        job_fields = build_invalid_fields(error)
    except (ItemScorerFailed, SandboxUnavailable) as error:
        detail = f"{error} Upload the file, so that the organizers see the cause. A failure costs you no attempt."
        job_fields = {"status": Status.FAILED, "detail": detail, "reason": getattr(error, "reason", "no sandbox")}
    with finish_job_atomically(job, **job_fields):
        file.delete()
    file.content.delete(save=False)


def check_single_file(file: StoredFile, phase_id: int) -> dict[str, object]:
    phase = Phase.objects.select_related("subtask", "scoring__gold").get(pk=phase_id)
    assert phase.scoring
    try:
        notes = read_stored_predictions(file, phase.scoring, phase).notes
    except InvalidFile as error:
        raise explain_refusal(error, file, phase) from error
    return {"result": {"items_read": phase.scoring.items, "notes": notes}}


def check_routed_files(file: StoredFile, routes: dict[str, int]) -> dict[str, object]:
    phases = Phase.objects.select_related("subtask", "scoring__gold").in_bulk(routes.values())
    content, limits = file.read(), settings.FILE_LIMITS
    members = read_members(content, limits) if list_member_names(content, limits) else [(file.name, content)]
    outcomes = [
        check_member(path, member, phases[routes[path]]) for path, member in members if routes.get(path) in phases
    ]
    outcomes.sort(key=lambda outcome: (not outcome["detail"], outcome["file"]))
    if invalid_count := sum(bool(outcome["detail"]) for outcome in outcomes):
        detail = f"Files that do not fit: {invalid_count} of {len(outcomes)}."
        return {"status": Status.INVALID, "detail": detail, "result": {"files": outcomes}}
    return {"result": {"files": outcomes}}


def check_member(path: str, content: bytes, phase: Phase) -> dict[str, Any]:
    assert phase.scoring
    outcome = {
        "file": path,
        "subtask": phase.subtask.slug,
        "title": str(phase),
        "status": Status.DONE,
        "detail": "",
        "notes": [],
    }
    try:
        return outcome | {
            "notes": read_predictions(content, get_gold(phase.scoring), limits=settings.FILE_LIMITS).notes
        }
    except InvalidFile as error:
        return outcome | build_invalid_fields(error)
