"""One upload for several subtasks. Each file is accepted or skipped independently of the others."""

import hashlib
import posixpath
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction
from django.utils import timezone

from competition.core.errors import Conflict
from competition.core.zips import build_zip
from competition.jobs.dispatch import dispatch_job
from competition.models import (
    BackgroundJob,
    Entry,
    Phase,
    Queue,
    StoredFile,
    Submission,
    Track,
    UploadBatch,
    lock_phases,
)
from competition.permissions.submissions import require_entrant, require_same_team
from competition.permissions.viewer import Viewer
from competition.submissions import services
from competition.submissions.services import RemainingAttempts, SystemDescription
from scoring.errors import UserError
from scoring.readers.archives import list_member_names, read_members
from scoring.readers.routing import route_paths
from scoring.task import MEGABYTE

MAX_UNCOMPRESSED_BYTES = MEGABYTE  # a larger member is zipped again, so that a small upload cannot fill the storage


class Route(NamedTuple):
    path: str
    phase: Phase


@dataclass
class UploadPlan:
    """The phase that each file of an upload goes to, or the error for which it is skipped."""

    name: str
    content: bytes
    routes: list[Route] = field(default_factory=list)
    errors: dict[str, UserError] = field(default_factory=dict)

    @property
    def skipped(self) -> list[dict[str, str]]:
        return [{"file": path, "detail": str(error)} for path, error in sorted(self.errors.items())]

    def skip_file(self, path: str, error: UserError) -> None:
        self.routes = [route for route in self.routes if route.path != path]
        self.errors[path] = error

    @contextmanager
    def skip_on_error(self, path: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.skip_file(path, error)

    def keep_phases(self, phase_ids: Collection[int]) -> None:
        for path, phase in self.routes:
            if phase.pk not in phase_ids:
                self.skip_file(path, UserError("It was not among the files that you confirmed."))

    def require_routes(self) -> None:
        """The error has the HTTP status of a refusal, such as an exhausted limit, if there is one."""
        if not self.routes:
            lines = [f"{item['file']}: {item['detail']}" for item in self.skipped]
            refusal_types = (type(error) for error in self.errors.values() if hasattr(error, "status"))
            raise next(refusal_types, UserError)("\n".join(["No file was accepted.", *lines]))


def plan_upload(
    viewer: Viewer, phase_slug: str, upload: File[Any], track: Track | None = None, *, any_track: bool = False
) -> UploadPlan:
    """Route `upload` by its paths. Files of tracks other than `track` are skipped, unless `any_track` is set."""
    services.validate_upload_size(upload)
    require_entrant(viewer)
    upload.seek(0)
    plan = UploadPlan(posixpath.basename(upload.name or "file")[-255:], upload.read())
    subtasks = {phase.subtask.slug: phase.subtask for phase in viewer.phases if phase.subtask.file}
    phases = {phase.subtask.slug: phase for phase in viewer.phases if phase.slug == phase_slug}
    preferred = {slug for slug, subtask in subtasks.items() if track and subtask.track_id == track.pk}
    paths = list_member_names(plan.content, settings.FILE_LIMITS) or [plan.name]
    routing = route_paths(paths, {slug: subtask.file for slug, subtask in subtasks.items()}, preferred)
    plan.errors = {path: UserError(detail) for path, detail in routing.errors.items()}
    for path, slug in routing.subtasks.items():
        if track and not any_track and slug not in preferred:
            plan.errors[path] = UserError(f"It is for {subtasks[slug]}, and this upload is for {track}.")
        elif slug not in phases:
            plan.errors[path] = UserError(f"{subtasks[slug]} has no phase {phase_slug}.")
        elif phases[slug].code_id:
            plan.errors[path] = UserError(f"{phases[slug]} runs code. Upload your program to that subtask.")
        else:
            plan.routes.append(Route(path, phases[slug]))
    plan.routes.sort(key=lambda route: route.phase.subtask.position)
    return plan


def preview_upload(viewer: Viewer, plan: UploadPlan) -> list[tuple[Route, RemainingAttempts | None]]:
    """Skip the files that would be refused now, and return the others with the team's attempts. Stores nothing."""
    attempts = {entry.phase: remaining for entry, remaining in skip_refused_files(viewer, plan, timezone.now())}
    return [(route, attempts.get(route.phase)) for route in plan.routes]


def skip_refused_files(viewer: Viewer, plan: UploadPlan, now: datetime) -> list[tuple[Entry, RemainingAttempts]]:
    """Return the team's entries and attempts in the remaining phases, in a fixed number of queries."""
    entries = Entry.list_for_team(viewer.team, [route.phase for route in plan.routes]) if viewer.team else []
    pairs = zip(entries, services.list_remaining_attempts(entries, now), strict=True)
    attempts = {entry.phase: (entry, remaining) for entry, remaining in pairs}
    for path, phase in plan.routes:
        with plan.skip_on_error(path):
            services.require_gold(phase)
            if viewer.team:
                services.require_attempt(*attempts[phase], now)
    return [attempts[route.phase] for route in plan.routes if viewer.team]


def submit_batch(
    viewer: Viewer,
    plan: UploadPlan,
    system: SystemDescription | None = None,
    idempotency_key: str = "",
    *,
    allow_duplicate: bool = True,
) -> UploadBatch:
    """Create a submission for each file that its phase accepts. A repeated `idempotency_key` returns the same batch."""
    now = timezone.now()
    plan.require_routes()
    services.enforce_upload_rate_limit(viewer, now)
    key = services.hash_idempotency_key(viewer, hashlib.sha256(plan.content).hexdigest(), idempotency_key)
    owners = {"team": viewer.team, "uploader": viewer.account, "received_at": now}
    batch = UploadBatch(competition=viewer.competition, name=plan.name, **owners)
    fields = services.build_detail_fields(viewer.competition, system, viewer.team)
    fields |= owners | {"batch": batch, "idempotency_key": key}
    files: dict[str, StoredFile] = {}
    try:
        for path, content in iter_routed_files(plan):  # slow, so before the locks
            files[path] = StoredFile.write_content(content)
        with transaction.atomic():
            locked_phases = lock_phases([route.phase for route in plan.routes])
            plan.routes = [Route(path, locked_phases[phase.pk]) for path, phase in plan.routes]
            earlier = Submission.objects.filter(idempotency_key=key, phase__in=[route.phase for route in plan.routes])
            if key and (original := earlier.first()):
                if original.batch is None:
                    raise Conflict("This file and its Idempotency-Key were already sent to a single subtask.")
                return original.batch
            require_same_team(viewer)
            entries = [entry for entry, _ in skip_refused_files(viewer, plan, now)]
            for path, phase in [] if allow_duplicate else plan.routes:
                with plan.skip_on_error(path):
                    services.validate_not_duplicate(viewer, [phase], files[path])
            plan.require_routes()
            batch.skipped = plan.skipped
            batch.save()
            Entry.objects.bulk_create(entry for entry in entries if entry.pk is None)
            enqueue_submissions(
                [Submission(phase=phase, file=files.pop(path), **fields) for path, phase in plan.routes]
            )
        return batch
    finally:
        for file in files.values():
            file.content.delete(save=False)


def iter_routed_files(plan: UploadPlan) -> Iterator[tuple[str, ContentFile[bytes]]]:
    paths = {route.path for route in plan.routes}
    if not list_member_names(plan.content, settings.FILE_LIMITS):
        yield plan.name, ContentFile(plan.content, name=plan.name)
    for path, content in read_members(plan.content, settings.FILE_LIMITS):
        name = posixpath.basename(path)
        if path in paths and len(content) > MAX_UNCOMPRESSED_BYTES:
            yield path, ContentFile(build_zip({name: content}), name=f"{name}.zip")
        elif path in paths:
            yield path, ContentFile(content, name=name)


def enqueue_submissions(submissions: list[Submission]) -> None:
    """One message for each queue suffices, since a worker that finishes a job sends one for the owner's next job."""
    for submission in submissions:
        submission.queue = submission.phase.get_upload_queue(Queue.LIVE, is_program=False)
    StoredFile.objects.bulk_create(submission.file for submission in submissions)
    for submission in {row.queue: row for row in Submission.objects.bulk_create(submissions)}.values():
        dispatch_job(submission)


def start_batch_check(viewer: Viewer, plan: UploadPlan) -> BackgroundJob:
    """Check the format of every routed file in one job, without using an attempt."""
    for path, phase in plan.routes:
        with plan.skip_on_error(path):
            services.require_checkable(viewer, phase)
    plan.require_routes()
    arguments = {"title": plan.name, "routes": {path: phase.pk for path, phase in plan.routes}, "skipped": plan.skipped}
    phases = [route.phase for route in plan.routes]
    return services.start_check_job(viewer, phases, ContentFile(plan.content, name=plan.name), arguments)
