"""`Viewer`, which decides a user's access to a competition, and the roles that apply to the whole site."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet, prefetch_related_objects
from django.http import Http404
from django.shortcuts import get_list_or_404, get_object_or_404
from django.utils import timezone

from competition.core.errors import Forbidden
from competition.models import (
    BackgroundJob,
    Competition,
    Download,
    Membership,
    MembersOnly,
    Phase,
    Result,
    ResultVisibility,
    Split,
    Submission,
    Subtask,
    Team,
    Track,
    User,
    Visibility,
    list_phases,
    record_audit_entry,
)
from competition.permissions.gold_visibility import (
    VersionIndex,
    get_effective_visibility,
    is_gold_released,
    list_scoring_versions,
)
from scoring.errors import UserError

type AnyUser = User | AnonymousUser


@dataclass
class Viewer:
    """A user's permissions in one competition, cached for one request."""

    user: AnyUser
    competition: Competition
    is_registering: bool = False  # set by the routes through which a user becomes a member

    def __post_init__(self) -> None:
        if self.competition.visibility == Visibility.DRAFT and not self.is_organizer:
            raise Http404
        if not (self.is_registering or self.can_view_competition):
            raise Forbidden("This competition is for its members. Sign in as one, or open your invitation's link.")
        self._visibilities: dict[int, ResultVisibility] = {}

    @classmethod
    def from_slug(cls, user: AnyUser, competition: str, *, is_registering: bool = False) -> Viewer:
        return cls(user, get_object_or_404(Competition, slug=competition), is_registering)

    @property
    def account(self) -> User:
        if not isinstance(self.user, User):
            raise Forbidden("Sign in first.")
        return self.user

    @cached_property
    def is_organizer(self) -> bool:
        if not self.user.is_authenticated or self.membership:  # members are never organizers; this saves a query
            return False
        return self.competition.organizers.filter(pk=self.user.pk).exists()

    @cached_property
    def membership(self) -> Membership | None:
        if not self.user.is_authenticated:
            return None
        return self.competition.memberships.select_related("team").filter(user=self.user.pk).first()

    @cached_property
    def phases(self) -> list[Phase]:
        return list(list_phases(self.competition))

    @cached_property
    def version_index(self) -> VersionIndex:
        return VersionIndex(list_scoring_versions(self.competition.pk))

    @property
    def team(self) -> Team | None:
        """The user's team, if it is admitted."""
        return self.membership.team if self.membership and self.membership.team.is_admitted else None

    @property
    def is_member(self) -> bool:
        """Whether the user is in an admitted team, or is an organizer."""
        return self.team is not None or self.is_organizer

    @property
    def can_view_competition(self) -> bool:
        return self.competition.members_only != MembersOnly.ALL or self.is_member

    @property
    def is_in_board_audience(self) -> bool:
        return self.competition.members_only == MembersOnly.NONE or self.is_member

    def require_organizer(self) -> None:
        if not self.is_organizer:
            raise Forbidden("Only this competition's organizers can do that.")

    def lock_as_organizer(self) -> Competition:
        """Require the organizer role, then lock and reload the competition, which serializes changes to it."""
        self.require_organizer()
        return self.competition.lock()

    def record_action(self, action: str) -> None:
        """Add `action`, a past-tense sentence, to the audit log. Call it in the action's transaction."""
        record_audit_entry(self.competition, self.account, action)

    def get_visibility(self, phase: Phase) -> ResultVisibility:
        if phase.pk not in self._visibilities:
            index = self.version_index if self._visibilities else None  # most requests concern only one phase
            self._visibilities[phase.pk] = get_effective_visibility(phase, index)
        return self._visibilities[phase.pk]

    def can_view_board(self, phase: Phase) -> bool:
        is_public = self.get_visibility(phase) == ResultVisibility.PUBLIC
        return (is_public and self.is_in_board_audience) or self.is_organizer

    def can_view_own_scores(self, phase: Phase) -> bool:
        return self.get_visibility(phase) != ResultVisibility.BLIND or self.is_organizer

    def can_view_details(self, phase: Phase) -> bool:
        """Per-label statistics would help to infer a secret gold."""
        if self.is_organizer:
            return True
        return self.can_view_own_scores(phase) and bool(phase.published_at or is_gold_released(phase))

    def can_view_scorer_output(self, phase: Phase, is_shown_to_teams: bool) -> bool:
        """A custom scorer's log and report may contain gold and scores."""
        return self.is_organizer or (is_shown_to_teams and self.can_view_own_scores(phase))

    def get_split(self, phase: Phase, requested: str | None = None) -> Split:
        """Return the split whose scores the viewer sees. `requested` applies only to organizers."""
        if not (phase.scoring and phase.scoring.split_rule):
            return Split.PUBLIC
        if self.is_organizer and requested in Split.values:
            return Split(requested)
        return Split.PRIVATE if phase.published_at else Split.PUBLIC

    def can_download(self, phase: Phase) -> bool:
        return self.is_organizer or (self.team is not None and phase.opens <= timezone.now())

    def get_download(self, pk: int) -> Download:
        download = get_object_or_404(Download, phase__subtask__competition=self.competition, pk=pk)
        if not self.can_download(download.phase):
            raise Forbidden("Registered teams can download a phase's files once it opens.")
        if download.is_withheld and not self.is_organizer:
            raise Http404
        return download

    def list_submissions(self) -> QuerySet[Submission]:
        if self.is_organizer:
            return Submission.objects.filter(phase__subtask__competition=self.competition)
        return self.team.submissions.all() if self.team else Submission.objects.none()

    def attach_results(self, submissions: Iterable[Submission]) -> list[tuple[Submission, Result | None]]:
        """Pair a page of `list_submissions()` with the visible results, in a fixed number of queries."""
        page = list(submissions)
        phases = {phase.pk: phase for phase in self.phases}
        for submission in page:
            submission.phase = phases.get(submission.phase_id) or submission.phase
        prefetch_related_objects(page, "team")
        results = defaultdict(list)
        for result in Result.objects.filter(submission__in=page).defer("labels", "confusion", "slice_scores"):
            results[result.submission_id].append(result)
        return [(submission, self._select_result(results[submission.pk], submission)) for submission in page]

    def get_result(self, submission: Submission, split: str | None = None) -> Result | None:
        """`submission` must be in `list_submissions()`."""
        results = list(submission.results.all()) if submission.status == Submission.DONE else []
        return self._select_result(results, submission, split)

    def _select_result(self, results: list[Result], submission: Submission, split: str | None = None) -> Result | None:
        """Every access to a submission's scores goes through this method."""
        phase = submission.phase
        if submission.status != Submission.DONE:
            return None
        expected = (phase.scoring_id, self.get_split(phase, split))
        result = next((result for result in results if (result.scoring_id, result.split) == expected), None)
        if result:
            result.scores = result.scores | submission.manual_scores
        # A result with a `problem` has no scores to hide.
        return result if result and (result.problem or self.can_view_own_scores(phase)) else None


def build_listing_filter(user: AnyUser) -> Q:
    """Match public competitions that are not members-only, and those that `user` organizes or has a team in."""
    is_listed = Q(visibility=Visibility.PUBLIC) & ~Q(members_only=MembersOnly.ALL)
    if user.is_authenticated:
        is_listed |= Q(pk__in=user.organized.values("pk"))
        is_listed |= Q(pk__in=user.memberships.values("competition")) & ~Q(visibility=Visibility.DRAFT)
    return is_listed


def find_phase(user: AnyUser, competition: str, subtask: str, phase: str) -> tuple[Viewer, Phase]:
    phases = Phase.objects.select_related("subtask__competition", "scoring")
    target = get_object_or_404(phases, subtask__competition__slug=competition, subtask__slug=subtask, slug=phase)
    return Viewer(user, target.subtask.competition), target


def find_track_phases(user: AnyUser, competition: str, track: str, phase: str) -> tuple[Viewer, Track, list[Phase]]:
    """Return the phase with the slug `phase` of each of the track's languages."""
    tracks = Track.objects.select_related("competition")
    target = get_object_or_404(tracks, competition__slug=competition, slug=track)
    viewer = Viewer(user, target.competition)
    return viewer, target, get_list_or_404(list_phases(target.competition), subtask__track=target, slug=phase)


def find_submission(user: AnyUser, pk: int) -> tuple[Viewer, Submission]:
    submissions = Submission.objects.select_related("phase__subtask__competition", "phase__scoring")
    submission = get_object_or_404(submissions, pk=pk)
    viewer = Viewer(user, submission.phase.subtask.competition)
    if viewer.team and viewer.team.pk == submission.team_id:
        submission.team = viewer.team
    elif not viewer.is_organizer:
        raise Http404
    return viewer, submission


def list_visible_downloads(viewer: Viewer) -> QuerySet[Download]:
    phases = list(filter(viewer.can_download, viewer.phases))
    downloads = Download.objects.filter(phase__in=phases).select_related("file", "phase__subtask")
    return downloads if viewer.is_organizer else downloads.filter(is_withheld=False)


def list_kit_phases(viewer: Viewer, subtask: Subtask) -> list[Phase]:
    queryset = subtask.phases.select_related("scoring__gold", "test_text").prefetch_related("downloads__file")
    if phases := list(filter(viewer.can_download, queryset)):
        return phases
    raise Forbidden("Registered teams can download a starting kit once the first phase opens.")


def require_administrator(user: User) -> None:
    """The administrator role grants no access to gold or hidden scores."""
    if not user.is_superuser:
        raise Forbidden("Only the site's administrators can do that.")


def require_creator(user: User) -> None:
    if not (user.may_organize or user.is_superuser):
        raise Forbidden("Your account cannot create competitions. Ask this site's administrator to allow it.")


def find_setup_job(user: User, pk: int, handler: str = "setup.") -> BackgroundJob:
    """A job's result can quote gold, so only the user who started it sees it, and only while an organizer."""
    job = get_object_or_404(user.background_jobs, pk=pk, handler__startswith=handler)
    if job.competition:
        Viewer(user, job.competition).require_organizer()
    return job


def get_job_viewer(job: BackgroundJob) -> Viewer:
    """The user may have lost the organizer role since `job` was queued."""
    if not (job.user and job.competition and job.competition.organizers.contains(job.user)):
        raise UserError("You no longer organize this competition.")
    return Viewer(job.user, job.competition)
