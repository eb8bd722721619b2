from typing import Annotated, Any

from django.db import transaction
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, File, Form, Router, Schema, Status, UploadedFile
from pydantic import StringConstraints

from competition.core.validation import Domains, Slug, Timestamp
from competition.models import (
    BackgroundJob,
    Competition,
    Download,
    MembersOnly,
    Page,
    Phase,
    Registration,
    ResultVisibility,
    SandboxedItemScorer,
    SelectionRule,
    User,
    Visibility,
)
from competition.overview.api import CompetitionOut, DownloadOut, PhaseOut
from competition.permissions.gold_visibility import Confirmation, get_confirmations
from competition.permissions.viewer import Viewer, find_phase, find_setup_job, require_creator
from competition.schema import CodeOptions, Question, UploadQuestion
from competition.setup.services import code, competitions, phases, subtasks
from competition.setup.services.audits import get_or_start_audits
from competition.setup.services.checklist import Step, build_checklist
from competition.setup.services.jobs import get_job_outcome
from competition.web.api import COMPETITION_PATH, PHASE_PATH
from competition.web.pages import get_signed_in_user
from scoring.errors import UserError

router = Router(tags=["Set-up"])
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]  # pattern matching also rejects lone surrogates
Name = Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1)]


class PartialUpdate(Schema, extra="forbid"):
    """Omitted fields are unchanged."""


class DetailsIn(PartialUpdate):
    title: Name = ""
    summary: Text = ""
    terms: Text = ""
    registration: Registration = Registration.OPEN
    max_team_size: int | None = Field(None, ge=1, le=1000)
    visibility: Visibility = Visibility.DRAFT
    members_only: MembersOnly = MembersOnly.NONE
    pseudonyms: bool = False
    allowed_domains: Domains = []
    blocked_domains: Domains = []
    questions: list[Question] = Field([], max_length=100)
    upload_question: UploadQuestion | None = None


class RulesIn(PartialUpdate):
    title: Name = ""
    opens: Timestamp | None = None
    closes: Timestamp | None = None
    results: ResultVisibility = ResultVisibility.PUBLIC
    counts: SelectionRule = SelectionRule.BEST
    total_limit: int | None = None
    daily_limit: int | None = None
    carry: bool = False
    confirm: bool = Field(False, description="Required if the change affects existing team uploads.")


class ConfirmationsIn(PartialUpdate):
    confirm_unsearchable: bool = Field(False, description="The file cannot be searched, and holds no secret gold.")
    confirm_match: bool = Field(False, description="Teams may have the file, although it matches a gold.")


class PageIn(Schema):
    title: Name
    body: Text


class OrganizerIn(Schema):
    username: Name = Field(max_length=150)


class JobOut(Schema):
    id: int
    status: str = Field(description="running, then done, invalid or failed")
    detail: str
    competition: str | None
    report: dict[str, Any] | None = Field(description="What an import understood, changed and ignored.")


class FindingOut(Schema):
    check: str
    severity: str
    split: str
    message: str
    item_ids: list[str] = Field([], description="The items concerned: ids, or row numbers from 1.")


class AuditOut(Schema):
    subtask: str
    status: str
    detail: str
    findings: list[FindingOut]


class ChecklistOut(Schema):
    steps: list[Step]
    audits: list[AuditOut]


def serialize_job(job: BackgroundJob) -> JobOut:
    slug = job.competition.slug if job.competition else None
    return JobOut(id=job.pk, competition=slug, report=job.result.get("report"), **get_job_outcome(job)._asdict())


@router.post("/drafts", response={202: JobOut})
def create_competition(
    request: HttpRequest,
    file: File[UploadedFile | None] = None,
    template: Form[str] = "",
    slug: Form[Slug | None] = None,
    confirm_unsearchable: Form[list[Name] | None] = None,
    confirm_match: Form[list[Name] | None] = None,
) -> Status[JobOut]:
    """Create a draft from a zip (a competition folder, or a CodaLab or Codabench bundle) or from a template.

    `confirm_unsearchable` and `confirm_match` are repeatable, and name downloads in the zip by their file names.
    """
    user = get_signed_in_user(request)
    require_creator(user)
    if bool(file) == bool(template):
        raise UserError("Send either a zip as `file`, or the name of a `template`.")
    if file:
        confirmed = {Confirmation.UNSEARCHABLE: confirm_unsearchable or [], Confirmation.MATCH: confirm_match or []}
        return Status(202, serialize_job(competitions.start_zip_import(user, file, slug or "", confirmed)))
    return Status(202, serialize_job(competitions.start_template_import(user, template, slug or "")))


@router.get("/setup-jobs/{int:job}")
def get_setup_job(request: HttpRequest, job: int) -> JobOut:
    return serialize_job(find_setup_job(get_signed_in_user(request), job))


@router.patch(f"{COMPETITION_PATH}/settings", response=CompetitionOut)
@transaction.atomic
def change_competition(request: HttpRequest, competition: str, changes: DetailsIn) -> Competition:
    viewer, fields = Viewer.from_slug(request.user, competition), changes.model_dump(exclude_unset=True)
    if visibility := fields.pop("visibility", None):
        competitions.set_visibility(viewer, visibility)
    if fields.pop("questions", None) is not None:
        competitions.set_questions(viewer, changes.questions, {})
    return competitions.change_details(viewer, **fields)


@router.get(f"{COMPETITION_PATH}/checklist")
def get_checklist(request: HttpRequest, competition: str) -> ChecklistOut:
    """Get the checklist, and start missing data audits. Poll until no audit's `status` is `running`."""
    viewer = Viewer.from_slug(request.user, competition)
    audit_jobs = get_or_start_audits(viewer)
    audits = [
        AuditOut(subtask=subtask.slug, findings=audit.result.get("findings", []), **get_job_outcome(audit)._asdict())
        for subtask, audit in audit_jobs
    ]
    return ChecklistOut(steps=build_checklist(viewer.competition, audit_jobs), audits=audits)


@router.put(f"{COMPETITION_PATH}/pages", response=PageIn)
def write_page(request: HttpRequest, competition: str, page: PageIn) -> Page:
    """Replaces the page with this title, or adds it."""
    viewer = Viewer.from_slug(request.user, competition)
    return competitions.create_or_update_page(
        viewer, viewer.competition.pages.filter(title=page.title).first(), page.title, page.body
    )


@router.post(f"{COMPETITION_PATH}/organizers", response=OrganizerIn)
def add_organizer(request: HttpRequest, competition: str, body: OrganizerIn) -> User:
    return competitions.add_organizer(Viewer.from_slug(request.user, competition), body.username)


@router.post(f"{COMPETITION_PATH}/subtasks/{{slug:subtask}}/item-scorer", response={202: JobOut})
def set_item_scorer(
    request: HttpRequest,
    competition: str,
    subtask: str,
    file: File[UploadedFile],
    primary: Form[Text | None] = None,
    note: Form[Text | None] = None,
) -> Status[JobOut]:
    """Score the subtask with a Python file. Where teams have uploaded, this proposes a correction.

    Published phases are included only with a `note`.
    """
    viewer = Viewer.from_slug(request.user, competition)
    viewer.require_organizer()
    target, scorer = get_object_or_404(viewer.competition.subtasks, slug=subtask), SandboxedItemScorer.read_upload(file)
    return Status(202, serialize_job(subtasks.set_item_scorer(viewer, target, scorer, primary or "", note or "")))


@router.patch(f"{PHASE_PATH}/settings", response=PhaseOut)
def change_phase(request: HttpRequest, competition: str, subtask: str, phase: str, changes: RulesIn) -> Phase:
    """Update a phase's dates and rules. A time without an offset is UTC. Use a correction for gold and metric."""
    viewer, target_phase = find_phase(request.user, competition, subtask, phase)
    rules = changes.model_dump(exclude_unset=True, exclude={"confirm"})
    phases.change_rules(viewer, [target_phase], rules, changes.confirm)
    target_phase.refresh_from_db()
    return target_phase


@router.post(f"{PHASE_PATH}/code", response={202: JobOut})
def set_code(
    request: HttpRequest,
    competition: str,
    subtask: str,
    phase: str,
    options: Form[CodeOptions],
    input: File[UploadedFile | None] = None,
    sample_input: Form[int | None] = None,
) -> Status[JobOut]:
    """Take programs, and run them on the hidden `input`, which is kept if omitted.

    `sample_input` is the id of one of the phase's downloads.
    """
    viewer, target_phase = find_phase(request.user, competition, subtask, phase)
    return Status(202, serialize_job(code.start_code_setup(viewer, target_phase, options, input, sample_input)))


@router.delete(f"{PHASE_PATH}/code", response={204: None})
def remove_code(request: HttpRequest, competition: str, subtask: str, phase: str) -> Status[None]:
    """Take predictions again."""
    code.remove_code_setup(*find_phase(request.user, competition, subtask, phase))
    return Status(204, None)


@router.post(f"{PHASE_PATH}/downloads", response={202: JobOut})
def add_download(
    request: HttpRequest,
    competition: str,
    subtask: str,
    phase: str,
    file: File[UploadedFile],
    confirm_unsearchable: Form[bool] = False,
    confirm_match: Form[bool] = False,
) -> Status[JobOut]:
    """Add a download, replacing any with the same file name.

    The job ends as `invalid` if the file matches a secret gold or cannot be searched, unless that is confirmed.
    """
    viewer, target_phase = find_phase(request.user, competition, subtask, phase)
    flags: dict[str, bool] = {Confirmation.UNSEARCHABLE: confirm_unsearchable, Confirmation.MATCH: confirm_match}
    return Status(202, serialize_job(phases.add_downloads(viewer, target_phase, [file], get_confirmations(flags))))


@router.patch(f"{PHASE_PATH}/downloads/{{int:pk}}", response=DownloadOut)
def confirm_download(
    request: HttpRequest, competition: str, subtask: str, phase: str, pk: int, confirmations: ConfirmationsIn
) -> Download:
    """Confirm the gold scan's findings for an existing download. This is recorded in the audit log."""
    viewer, target_phase = find_phase(request.user, competition, subtask, phase)
    return phases.confirm_download(viewer, target_phase, pk, get_confirmations(confirmations.model_dump()))
