from datetime import datetime
from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase
from ninja import Field, File, Form, Query, Router, Schema, Status, UploadedFile

from competition.models import BackgroundJob, Result, Submission
from competition.permissions.code import find_execution_output
from competition.permissions.viewer import Viewer, find_phase, find_submission, find_track_phases
from competition.submissions import batches, services
from competition.submissions.services import SystemDescription, UploadDetails
from competition.web.api import COMPETITION_PATH, PHASE_PATH, TRACK_PATH, PageResponse, PaginationParams
from competition.web.pages import add_competition_context

router = Router(tags=["Submissions"])
ALL_TRACKS_PATH = COMPETITION_PATH + "/phases/{slug:phase}"


class SubmissionOut(Schema):
    id: int
    status: str
    scores: dict[str, float | None] | None
    detail: str
    notes: list[str]
    subtask: str
    phase: str
    received_at: datetime
    team: str | None
    system: str
    description: str
    links: list[str]
    division: str
    retracted: bool
    upload_reason: str = Field(description="Why an organizer uploaded it for the team; otherwise empty.")
    queue_position: int | None = Field(description="From 1, while a program waits for a worker.")


def serialize_submission(submission: Submission, result: Result | None) -> SubmissionOut:
    return SubmissionOut(
        id=submission.pk,
        status=submission.status,
        scores=result.scores if result and not result.problem else None,
        detail=result.problem if result else submission.detail,
        notes=submission.notes,
        subtask=submission.phase.subtask.slug,
        phase=submission.phase.slug,
        received_at=submission.received_at,
        team=submission.team.name if submission.team else None,
        system=submission.system,
        description=submission.description,
        links=submission.links,
        division=submission.division,
        retracted=submission.is_retracted,
        upload_reason=submission.upload_reason,
        queue_position=submission.queue_position,
    )


@router.post(f"{PHASE_PATH}/submissions", response={202: SubmissionOut})
def create_submission(
    request: HttpRequest,
    competition: str,
    subtask: str,
    phase: str,
    file: File[UploadedFile],
    system: Form[UploadDetails],
    allow_duplicate: bool = True,
) -> Status[SubmissionOut]:
    """Upload predictions. From a zip that covers several subtasks, only this subtask's file is taken.

    With an `Idempotency-Key` header, sending the same file again returns the first submission and costs nothing.
    With `allow_duplicate=false`, a file identical to your team's last is refused (409) if it would cost an attempt.
    """
    viewer, target = find_phase(request.user, competition, subtask, phase)
    key = request.headers.get("Idempotency-Key", "")
    (submission,) = services.submit_predictions(viewer, [target], file, system, key, allow_duplicate=allow_duplicate)
    return Status(202, serialize_submission(submission, viewer.get_result(submission)))


class RoutedFileOut(Schema):
    subtask: str
    file: str = Field(description="Its path in a preview, and otherwise its name.")
    id: int | None = Field(description="Null in a preview.")


class SkippedFileOut(Schema):
    file: str
    detail: str


class BatchOut(Schema):
    submissions: list[RoutedFileOut]
    skipped: list[SkippedFileOut]


class BatchParams(Schema):
    preview: bool = Field(False, description="Only report where each file would go, with the status 200.")
    allow_duplicate: bool = True


def submit_plan(
    request: HttpRequest, viewer: Viewer, plan: batches.UploadPlan, system: SystemDescription, options: BatchParams
) -> Status[dict[str, Any]]:
    if options.preview:
        routes = [route for route, _ in batches.preview_upload(viewer, plan)]
        files: list[dict[str, Any]] = [
            {"subtask": phase.subtask.slug, "file": path, "id": None} for path, phase in routes
        ]
        return Status(200, {"submissions": files, "skipped": plan.skipped})
    key = request.headers.get("Idempotency-Key", "")
    batch = batches.submit_batch(viewer, plan, system, key, allow_duplicate=options.allow_duplicate)
    rows = batch.submissions.order_by("pk").values_list("phase__subtask__slug", "file__name", "pk")
    files = [{"subtask": subtask, "file": name, "id": pk} for subtask, name, pk in rows]
    return Status(202, {"submissions": files, "skipped": batch.skipped})


def plan_competition_upload(
    request: HttpRequest, competition: str, phase: str, file: UploadedFile
) -> tuple[Viewer, batches.UploadPlan]:
    viewer = Viewer.from_slug(request.user, competition)
    if phase not in {candidate.slug for candidate in viewer.phases}:
        raise Http404
    return viewer, batches.plan_upload(viewer, phase, file)


@router.post(f"{TRACK_PATH}/submissions", response={200: BatchOut, 202: BatchOut})
def create_track_submissions(
    request: HttpRequest,
    competition: str,
    track: str,
    phase: str,
    file: File[UploadedFile],
    system: Form[UploadDetails],
    options: Query[BatchParams],
) -> Status[dict[str, Any]]:
    """Upload a zip with any of the track's languages. Each file is submitted or skipped independently.

    The request fails only if no file is accepted. `Idempotency-Key` and `allow_duplicate` work as for one subtask.
    """
    viewer, target, _ = find_track_phases(request.user, competition, track, phase)
    return submit_plan(request, viewer, batches.plan_upload(viewer, phase, file, target), system, options)


@router.post(f"{ALL_TRACKS_PATH}/submissions", response={200: BatchOut, 202: BatchOut})
def create_competition_submissions(
    request: HttpRequest,
    competition: str,
    phase: str,
    file: File[UploadedFile],
    system: Form[UploadDetails],
    options: Query[BatchParams],
) -> Status[dict[str, Any]]:
    """Upload a zip with any of the competition's tracks and subtasks, as for one track."""
    return submit_plan(request, *plan_competition_upload(request, competition, phase, file), system, options)


@router.get("/submissions/{int:pk}")
def get_submission(request: HttpRequest, pk: int) -> SubmissionOut:
    """`status` goes queued, running, then scored, invalid or failed. `scores` is null while you may not see them."""
    viewer, submission = find_submission(request.user, pk)
    services.wait_for_result(submission)
    return serialize_submission(submission, viewer.get_result(submission))


@router.get("/submissions/{int:pk}/file")
def get_submission_file(request: HttpRequest, pk: int) -> HttpResponseBase:
    viewer, submission = find_submission(request.user, pk)
    return add_competition_context(submission.file.build_attachment_response(), viewer)


@router.post("/submissions/{int:pk}/cancel")
def cancel_submission(request: HttpRequest, pk: int) -> SubmissionOut:
    """Stop a program that waits or runs. If it has started, it still uses an attempt."""
    viewer, submission = find_submission(request.user, pk)
    services.cancel_submission(viewer, submission)
    return serialize_submission(submission, None)


@router.get("/submissions/{int:pk}/output")
def get_submission_output(request: HttpRequest, pk: int) -> HttpResponseBase:
    """The predictions that a program wrote. For organizers."""
    viewer, submission = find_submission(request.user, pk)
    return add_competition_context(find_execution_output(viewer, submission).build_attachment_response(), viewer)


@router.get(f"{COMPETITION_PATH}/submissions")
def list_submissions(
    request: HttpRequest, competition: str, pagination: Query[PaginationParams]
) -> PageResponse[SubmissionOut]:
    """List your team's submissions, newest first. Organizers get all submissions."""
    viewer = Viewer.from_slug(request.user, competition)
    submissions = viewer.list_submissions()
    rows = [serialize_submission(*row) for row in viewer.attach_results(submissions[pagination.row_slice])]
    return PageResponse[SubmissionOut](count=submissions.count(), rows=rows)


class CheckedFileOut(Schema):
    file: str
    subtask: str
    status: str
    detail: str
    notes: list[str]


class CheckOut(Schema):
    id: int
    status: str
    detail: str
    items: int | None = Field(None, alias="result.items_read")
    notes: list[str] = Field([], alias="result.notes")
    log: str = Field("", alias="result.log", description="What a program has printed so far.")
    files: list[CheckedFileOut] = Field([], alias="result.files", description="For a check of a track or competition.")
    skipped: list[SkippedFileOut] = Field([], alias="arguments.skipped")


@router.post(f"{PHASE_PATH}/checks", response={202: CheckOut})
def create_check(
    request: HttpRequest, competition: str, subtask: str, phase: str, file: File[UploadedFile]
) -> Status[BackgroundJob]:
    """Check a file against the phase's items. It costs no attempt and gives no score."""
    return Status(202, services.start_check(*find_phase(request.user, competition, subtask, phase), file))


@router.post(f"{TRACK_PATH}/checks", response={202: CheckOut})
def create_track_check(
    request: HttpRequest, competition: str, track: str, phase: str, file: File[UploadedFile]
) -> Status[BackgroundJob]:
    """Check each file of a zip with any of the track's languages."""
    viewer, target, _ = find_track_phases(request.user, competition, track, phase)
    return Status(202, batches.start_batch_check(viewer, batches.plan_upload(viewer, phase, file, target)))


@router.post(f"{ALL_TRACKS_PATH}/checks", response={202: CheckOut})
def create_competition_check(
    request: HttpRequest, competition: str, phase: str, file: File[UploadedFile]
) -> Status[BackgroundJob]:
    """Check each file of a zip with any of the competition's tracks and subtasks."""
    return Status(202, batches.start_batch_check(*plan_competition_upload(request, competition, phase, file)))


@router.get("/checks/{int:pk}", response=CheckOut)
def get_check(request: HttpRequest, pk: int) -> BackgroundJob:
    """`status` ends as `done` if the file is valid, or as `invalid` with the cause in `detail`."""
    return services.find_check(request.user, pk)
