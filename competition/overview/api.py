from datetime import datetime
from typing import Any

from django.db.models import QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponseBase
from ninja import Field, Query, Router, Schema

from competition.models import Competition, Download, Entry, Phase
from competition.permissions.viewer import Viewer, build_listing_filter, list_visible_downloads
from competition.schema import Question, UploadQuestion
from competition.web.api import COMPETITION_PATH, OPTIONAL_AUTH, PageResponse, PaginationParams
from competition.web.pages import add_competition_context, get_signed_in_user

router = Router(tags=["Competitions"])


class CompetitionSummaryOut(Schema):
    slug: str
    title: str
    summary: str


class DownloadOut(Schema):
    id: int
    subtask: str = Field(alias="phase.subtask.slug")
    phase: str = Field(alias="phase.slug")
    name: str = Field(alias="file.name")
    size: int = Field(alias="file.size")
    sha256: str = Field(alias="file.sha256")
    is_withheld: bool = Field(description="Only organizers see it, because it may reveal a secret gold.")


class MetricOut(Schema):
    key: str
    title: str
    proportion: bool
    lower_is_better: bool
    decimals: int


class CodeOut(Schema):
    command: str
    seconds: int
    environment: str


class PhaseOut(Schema):
    slug: str
    title: str
    opens: datetime
    closes: datetime | None
    state: str
    results: str = Field(description="The visibility that the organizers configured.")
    effective_results: str = Field(
        description="The visibility that applies: public once published, or stricter if another phase shares the gold."
    )
    counts: str
    total_limit: int | None
    daily_limit: int | None
    metrics: list[MetricOut] = Field([], alias="board_metrics")
    code: CodeOut | None = Field(description="Set if the phase runs programs instead of taking predictions.")

    @staticmethod
    def resolve_effective_results(phase: Phase, context: dict[str, Any]) -> str:
        if "viewer" not in context:  # one for all phases, since it caches the scoring versions
            context["viewer"] = Viewer(context["request"].user, phase.subtask.competition)
        return str(context["viewer"].get_visibility(phase))


class LabelOut(Schema):
    id: str
    symbol: str
    name: str


class SubtaskOut(Schema):
    slug: str
    title: str
    language: str
    track: str | None = Field(None, alias="track.slug")
    type: str = Field(alias="task.type")
    labels: list[LabelOut] = Field(alias="task.labels")
    value_columns: list[str] = Field(alias="task.value_columns")
    slice_columns: list[str] = Field(alias="task.slice_columns")
    options: dict[str, Any] = Field(alias="task.options", description="Those that differ from the type's defaults.")
    primary: str
    file: str
    phases: list[PhaseOut]


class TrackOut(Schema):
    slug: str
    title: str
    file: str
    missing: str


class CompetitionOut(CompetitionSummaryOut):
    terms: str
    visibility: str
    registration: str
    max_team_size: int | None
    members_only: str
    pseudonyms: bool
    allowed_domains: list[str]
    blocked_domains: list[str]
    questions: list[Question]
    upload_question: UploadQuestion | None
    tracks: list[TrackOut]
    subtasks: list[SubtaskOut]


@router.get("/me")
def get_current_user(request: HttpRequest) -> dict[str, str]:
    """Get the user that the token authenticates."""
    return {"username": get_signed_in_user(request).username}


@router.get("/competitions", auth=OPTIONAL_AUTH, response=PageResponse[CompetitionSummaryOut])
def list_competitions(request: HttpRequest, pagination: Query[PaginationParams]) -> object:
    return pagination.build_page(Competition.objects.filter(build_listing_filter(request.user)))


@router.get(COMPETITION_PATH, auth=OPTIONAL_AUTH, response=CompetitionOut)
def get_competition(request: HttpRequest, competition: str) -> Competition:
    """If the caller's team has an extended deadline, the phase's `closes` and `state` reflect it."""
    viewer = Viewer.from_slug(request.user, competition)
    prefetch_related_objects([viewer.competition], "subtasks__phases__scoring", "subtasks__track")
    if viewer.team:
        phases = [phase for subtask in viewer.competition.subtasks.all() for phase in subtask.phases.all()]
        for entry in Entry.list_for_team(viewer.team, phases):
            entry.phase.closes = entry.closes
    return viewer.competition


@router.get(f"{COMPETITION_PATH}/downloads", auth=OPTIONAL_AUTH, response=list[DownloadOut])
def list_downloads(request: HttpRequest, competition: str) -> QuerySet[Download]:
    """List the files that the caller can download now."""
    return list_visible_downloads(Viewer.from_slug(request.user, competition))


@router.get(f"{COMPETITION_PATH}/downloads/{{int:pk}}")
def get_download(request: HttpRequest, competition: str, pk: int) -> HttpResponseBase:
    viewer = Viewer.from_slug(request.user, competition)
    return add_competition_context(viewer.get_download(pk).file.build_attachment_response(request.headers), viewer)
