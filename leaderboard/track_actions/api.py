"""For organizers. Each endpoint changes every selected language of the track, or none."""

from typing import Literal

from django.http import HttpRequest
from ninja import Field, File, Form, Query, Router, Schema, UploadedFile
from pydantic import ConfigDict

from competition.core.validation import Count, Timestamp
from competition.permissions.viewer import find_track_phases
from competition.web.api import TRACK_PATH
from leaderboard.corrections.api import CorrectionOut, serialize_correction
from leaderboard.decisions.api import ExtensionIn, RulingIn
from leaderboard.track_actions import services
from leaderboard.track_actions.services import Outcome, TrackAction

router = Router(tags=["Tracks"])


class LanguageParams(Schema):
    languages: list[str] = Field([], description="Repeatable. The default is all languages.")


class ActionParams(LanguageParams):
    preview: bool = Field(False, description="Report the effects, and change nothing.")


class EffectOut(Schema):
    text: str
    languages: list[str]


class OutcomeOut(Schema):
    applied: bool = Field(alias="is_applied")
    effects: list[EffectOut]
    warnings: list[EffectOut]


class TrackRulesIn(Schema):
    """An omitted field keeps each language's value."""

    model_config = ConfigDict(extra="forbid")

    title: str = ""
    opens: Timestamp | None = None
    closes: Timestamp | None = None
    results: Literal["public", "own", "blind"] = "public"
    counts: Literal["best", "last", "chosen"] = "best"
    total_limit: Count | None = None
    daily_limit: Count | None = None
    carry: bool = False


class TrackBaselinesIn(Schema):
    name: str = Field("", description="A baseline to train.")
    submission: int | None = Field(None, lt=2**63, gt=0, description="Or any submission of a zip whose runs to mark.")
    note: str = Field("", max_length=300)


class TrackCorrectionOut(CorrectionOut):
    language: str


class DecisionsIn(Schema):
    corrections: dict[int, int] = Field(description="The `dropped_teams` of each previewed correction, by its `id`.")


def build_action(request: HttpRequest, competition: str, track: str, phase: str, params: LanguageParams) -> TrackAction:
    is_preview = isinstance(params, ActionParams) and params.preview
    action = TrackAction(*find_track_phases(request.user, competition, track, phase), confirmation=not is_preview)
    action.select_languages(params.languages)
    return action


@router.patch(TRACK_PATH, response=OutcomeOut)
def change_rules(
    request: HttpRequest, competition: str, track: str, phase: str, body: TrackRulesIn, params: Query[ActionParams]
) -> Outcome:
    """Change the dates, limits and other rules. Use `preview` to see the warnings first."""
    return services.change_rules(
        build_action(request, competition, track, phase, params), body.dict(exclude_unset=True)
    )


@router.post(f"{TRACK_PATH}/extensions", response=OutcomeOut)
def grant_extension(
    request: HttpRequest, competition: str, track: str, phase: str, body: ExtensionIn, params: Query[ActionParams]
) -> Outcome:
    """Set one team's extra attempts and later deadline in each language."""
    return services.grant_extension(build_action(request, competition, track, phase, params), **body.dict())


@router.post(f"{TRACK_PATH}/rulings", response=OutcomeOut)
def set_standing(
    request: HttpRequest, competition: str, track: str, phase: str, body: RulingIn, params: Query[ActionParams]
) -> Outcome:
    """Unrank, disqualify or reinstate a team in each language."""
    return services.set_standing(build_action(request, competition, track, phase, params), **body.dict())


@router.post(f"{TRACK_PATH}/baselines", response=OutcomeOut)
def add_baselines(
    request: HttpRequest, competition: str, track: str, phase: str, body: TrackBaselinesIn, params: Query[ActionParams]
) -> Outcome:
    """Train a baseline for each language, or mark the runs of one zip as baselines."""
    return services.add_baselines(build_action(request, competition, track, phase, params), **body.dict())


@router.post(f"{TRACK_PATH}/downloads", response=OutcomeOut)
def add_downloads(
    request: HttpRequest,
    competition: str,
    track: str,
    phase: str,
    file: File[list[UploadedFile]],
    params: Query[ActionParams],
) -> Outcome:
    """Each file, or member of a single zip, goes to the language whose code is in its path, or else to all.

    The files appear once a worker has searched them for secret gold. The track's page lists any that it refused.
    """
    return services.add_downloads(build_action(request, competition, track, phase, params), file)


@router.post(f"{TRACK_PATH}/corrections", response=OutcomeOut)
def propose_corrections(
    request: HttpRequest,
    competition: str,
    track: str,
    phase: str,
    params: Query[LanguageParams],
    file: File[UploadedFile | None] = None,
    primary: Form[str] = "",
    note: Form[str] = "",
) -> Outcome:
    """Rescore in the background with a zip of corrected golds, another primary metric, or both."""
    action = build_action(request, competition, track, phase, params)
    return services.propose_corrections(action, [file] if file else [], primary, note)


@router.get(f"{TRACK_PATH}/corrections")
def list_corrections(
    request: HttpRequest, competition: str, track: str, phase: str, params: Query[LanguageParams]
) -> list[TrackCorrectionOut]:
    """Preview the pending correction of each language."""
    pending = services.list_pending_corrections(build_action(request, competition, track, phase, params))
    return [
        TrackCorrectionOut(language=correction.phase.subtask.language, **serialize_correction(correction).dict())
        for correction in pending
    ]


@router.post(f"{TRACK_PATH}/corrections/{{decision}}", response=OutcomeOut)
def resolve_corrections(
    request: HttpRequest,
    competition: str,
    track: str,
    phase: str,
    decision: Literal["switch", "discard"],
    body: DecisionsIn,
) -> Outcome:
    """Switch to the previewed corrections, or discard them."""
    action = build_action(request, competition, track, phase, LanguageParams(languages=[]))
    return services.resolve_corrections(action, body.corrections, switch=decision == "switch")
