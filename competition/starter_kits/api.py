from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status

from baselines.text import BASELINES
from competition.models import BackgroundJob
from competition.permissions.viewer import Viewer, find_phase
from competition.starter_kits.services import build_starter_kit, list_training_jobs, start_training
from competition.web.api import COMPETITION_PATH, PHASE_PATH
from competition.web.pages import add_competition_context, get_site_url

router = Router(tags=["Baselines and starting kits"])


class TrainingIn(Schema):
    name: str = Field(description=f"One of: {', '.join(BASELINES)}.")


class TrainingOut(Schema):
    id: int
    name: str = Field(alias="arguments.name")
    status: str
    progress: float
    detail: str
    submission: int | None = Field(None, alias="result.submission")


@router.post(f"{PHASE_PATH}/baselines", response={202: TrainingOut})
def train_baseline(
    request: HttpRequest, competition: str, subtask: str, phase: str, body: TrainingIn
) -> Status[BackgroundJob]:
    """Train a baseline on the subtask's training data, and put it on this phase's board. For organizers."""
    return Status(202, start_training(*find_phase(request.user, competition, subtask, phase), body.name))


@router.get(f"{COMPETITION_PATH}/baselines/{{int:pk}}", response=TrainingOut)
def get_training(request: HttpRequest, competition: str, pk: int) -> BackgroundJob:
    """`progress` runs from 0 to 1. `status` ends as `done`, or as `invalid` or `failed` with the cause in `detail`."""
    return get_object_or_404(list_training_jobs(Viewer.from_slug(request.user, competition)), pk=pk)


@router.get(f"{COMPETITION_PATH}/subtasks/{{slug:subtask}}/kit")
def get_kit(request: HttpRequest, competition: str, subtask: str) -> HttpResponseBase:
    """Get a zip of the currently downloadable data, sample submissions and a README; 202 while it is built."""
    viewer = Viewer.from_slug(request.user, competition)
    if archive := build_starter_kit(viewer, subtask, get_site_url(request)):
        return add_competition_context(archive, viewer)
    body = {"detail": "The kit is being prepared. Ask again in a moment."}
    return JsonResponse(body, status=202, headers={"Retry-After": "1"})
