"""Applies a subtask's service to each language of a track, in one transaction. A preview rolls it back."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction

from competition.core.errors import Conflict
from competition.core.languages import build_language_regex
from competition.evaluation import versions
from competition.models import LANGUAGE_PLACEHOLDER, BackgroundJob, Correction, Phase, Status, StoredFile, Track
from competition.permissions.viewer import Viewer
from competition.setup.services import phases as phase_services
from competition.setup.services.tracks import update_track
from competition.starter_kits.services import start_training
from competition.submissions.services import validate_upload_size
from leaderboard.corrections import services as corrections
from leaderboard.decisions import services as decisions
from scoring.errors import UserError
from scoring.messages import format_examples
from scoring.readers.archives import is_auxiliary_file, list_member_names, read_members


class Effect(NamedTuple):
    """A change or an error, with the names of the languages that have it in common."""

    text: str
    languages: list[str]


@dataclass
class Outcome:
    effects: list[Effect]
    warnings: list[Effect] = field(default_factory=list)
    is_applied: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.effects, self.warnings)).encode()).hexdigest()


@dataclass
class TrackAction:
    """It is applied if `confirmation` is True or the digest of its preview, and otherwise only previewed."""

    viewer: Viewer
    track: Track
    phases: list[Phase]
    confirmation: bool | str = False

    def __post_init__(self) -> None:
        self.viewer.require_organizer()

    def select_languages(self, codes: Collection[str]) -> None:
        """Without `codes`, all languages remain selected."""
        if unknown := set(codes) - {phase.subtask.language for phase in self.phases}:
            raise UserError(f"{self.track} has no language {format_examples(sorted(unknown))} in this phase.")
        self.phases = [phase for phase in self.phases if not codes or phase.subtask.language in codes]

    def group_texts(self, texts: Iterable[tuple[Phase | None, str]]) -> list[Effect]:
        """Merge the texts that differ only in their language. Without a phase, the one that a text names is used."""
        groups: dict[str, list[str]] = defaultdict(list)
        for phase, text in texts:
            if phase := phase or next((candidate for candidate in self.phases if str(candidate) in text), None):
                merged_text = re.sub(r"^Marked submission \d+", "Marked the run", text)  # each language has its own id
                groups[merged_text.replace(str(phase.subtask), str(self.track))].append(phase.subtask.language_name)
            else:
                groups.setdefault(text, [])
        return [Effect(text, list(dict.fromkeys(languages))) for text, languages in groups.items()]

    def is_confirmed(self, outcome: Outcome) -> bool:
        return self.confirmation in (True, outcome.digest)

    @transaction.atomic
    def run_changes(self, change: Callable[[], Sequence[str] | None]) -> Outcome:
        """`change` returns its warnings. Its effects are the entries that it adds to the audit log."""
        audit_entries = self.viewer.lock_as_organizer().audit_entries.filter(actor=self.viewer.account)
        self.phases = sorted(
            (phase.lock() for phase in sorted(self.phases, key=lambda phase: phase.pk)),
            key=lambda phase: phase.subtask.position,
        )
        last_pk = audit_entries.values_list("pk", flat=True).first() or 0
        warnings = change() or []
        actions = audit_entries.filter(pk__gt=last_pk).order_by("pk").values_list("action", flat=True)
        outcome = Outcome(
            self.group_texts((None, text) for text in actions), self.group_texts((None, text) for text in warnings)
        )
        outcome.is_applied = self.is_confirmed(outcome)
        transaction.set_rollback(not outcome.is_applied)
        return outcome

    def run_for_each(self, change: Callable[[Phase], object]) -> Outcome:
        """Change every language or none. The error names every language that refused."""

        def change_all() -> None:
            errors: list[tuple[Phase, UserError]] = []
            for phase in self.phases:
                try:
                    change(phase)
                except UserError as error:
                    errors.append((phase, error))
            if errors:
                groups = self.group_texts((phase, str(error)) for phase, error in errors)
                lines = (
                    text if len(names) == len(self.phases) else f"{', '.join(names)}: {text}" for text, names in groups
                )
                raise (Conflict if isinstance(errors[0][1], Conflict) else UserError)("\n".join(lines))

        return self.run_changes(change_all)


def change_track(action: TrackAction, **fields: Any) -> Outcome:
    return action.run_changes(lambda: update_track(action.viewer, action.track, **fields))


def change_rules(action: TrackAction, rules: Mapping[str, Any]) -> Outcome:
    return action.run_changes(lambda: phase_services.change_rules(action.viewer, action.phases, rules, confirmed=True))


def grant_extension(
    action: TrackAction, team: str, extra_attempts: int, deadline: datetime | None, reason: str
) -> Outcome:
    return action.run_for_each(
        lambda phase: decisions.grant_extension(action.viewer, phase, team, extra_attempts, deadline, reason)
    )


def set_standing(action: TrackAction, team: str, standing: decisions.Ruling, reason: str) -> Outcome:
    return action.run_for_each(lambda phase: decisions.set_standing(action.viewer, phase, team, standing, reason))


def add_baselines(action: TrackAction, name: str = "", submission: int | None = None, note: str = "") -> Outcome:
    """Train the baseline `name`, or mark the scored runs that were uploaded in one zip with `submission`."""
    if bool(name) == bool(submission):
        raise UserError("Choose either a baseline to train, or an upload.")
    if name:
        return action.run_for_each(lambda phase: start_training(action.viewer, phase, name))
    batch = action.viewer.competition.upload_batches.filter(submissions=submission).first()
    scored = batch.submissions.filter(phase__in=action.phases, status=Status.SCORED) if batch else []
    if not (runs := {run.phase_id: run for run in scored}):
        raise UserError(f"Submission {submission} is not from a zip with scored runs for {action.track}.")
    action.phases = [phase for phase in action.phases if phase.pk in runs]
    return action.run_for_each(lambda phase: decisions.mark_baseline(action.viewer, runs[phase.pk], True, note))


def read_uploads(uploads: Iterable[File[Any]]) -> dict[str, bytes]:
    """Return the content by path. A single zip stands for its members, which are not parsed."""
    files = {}
    for upload in uploads:
        validate_upload_size(upload)
        files[str(upload.name)] = upload.read()
    if len(files) == 1 and list_member_names(content := next(iter(files.values())), settings.FILE_LIMITS):
        return dict(read_members(content, settings.FILE_LIMITS))
    return files


def assign_paths(action: TrackAction, paths: Iterable[str]) -> dict[str, list[Phase] | None]:
    """Map each path to the selected phases of the language that it names, or to None if it names no language.

    A path of another track, or of a language that is not selected, gets no phase.
    """
    competition = action.viewer.competition
    codes = set(competition.subtasks.exclude(track=None).values_list("language", flat=True))
    regexes = {code: build_language_regex(code) for code in sorted(codes, key=len, reverse=True)}  # pt-BR before pt
    track_regexes = {track: build_language_regex(track.slug) for track in competition.tracks.all()}
    assignments: dict[str, list[Phase] | None] = {}
    for path in paths:
        directory, name = posixpath.split(path)
        parts = [posixpath.splitext(name)[0], *reversed(directory.split("/"))]
        code = next((code for part in parts for code, regex in regexes.items() if regex.search(part)), None)
        tracks = [track for track, regex in track_regexes.items() if regex.search(path)]
        if tracks and action.track not in tracks:
            assignments[path] = []
        else:
            assignments[path] = [phase for phase in action.phases if phase.subtask.language == code] if code else None
    return assignments


def add_downloads(action: TrackAction, uploads: Iterable[File[Any]]) -> Outcome:
    """A file that names no language goes to all. One job for each language scans its files for secret gold."""
    files = read_uploads(uploads)
    assignments = {
        path: action.phases if phases is None else phases for path, phases in assign_paths(action, files).items()
    }
    paths_by_phase = {
        phase: [path for path, phases in assignments.items() if phase in phases] for phase in action.phases
    }
    for phase, paths in paths_by_phase.items():
        if len(set(map(posixpath.basename, paths))) < len(paths):
            raise UserError(
                f"{phase} would get two downloads of one name, among {format_examples(paths, 6)}. Rename one."
            )
    outcome = Outcome(
        action.group_texts(
            (phase, f"Add the download {build_language_regex(phase.subtask.language).sub(LANGUAGE_PLACEHOLDER, path)}.")
            for phase, paths in paths_by_phase.items()
            for path in paths
        ),
        describe_unused_paths([path for path, phases in assignments.items() if not phases]),
    )
    if action.is_confirmed(outcome):
        for phase, paths in paths_by_phase.items():
            if paths:
                phase_services.add_downloads(
                    action.viewer, phase, [ContentFile(files[path], name=path) for path in paths]
                )
        outcome.is_applied = True
    return outcome


def describe_unused_paths(paths: list[str]) -> list[Effect]:
    text = f"Not used, since they are for no selected language ({len(paths)}): {format_examples(sorted(paths), 4)}"
    return [Effect(text, [])] if paths else []


def list_download_jobs(action: TrackAction) -> list[tuple[Phase, BackgroundJob]]:
    """Return each language's latest job, if it is unfinished or was refused. Its message may quote a gold."""
    phases = {phase.pk: phase for phase in action.phases}
    jobs = action.viewer.competition.background_jobs.filter(handler="setup.add_downloads", user=action.viewer.account)
    latest_jobs = {job.arguments["phase"]: job for job in jobs.order_by("pk")}
    return [(phases[pk], job) for pk, job in latest_jobs.items() if pk in phases and job.status != Status.DONE]


def propose_corrections(
    action: TrackAction, uploads: Iterable[File[Any]] = (), primary: str = "", note: str = ""
) -> Outcome:
    """Start rescoring each language whose gold or primary metric changes. `preview_corrections` is the preview."""
    files = {path: content for path, content in read_uploads(uploads).items() if not is_auxiliary_file(path)}
    assignments = assign_paths(action, files)
    gold_paths: dict[Phase, str] = {}
    for path, phase in ((path, phase) for path, phases in assignments.items() for phase in phases or ()):
        if gold_paths.setdefault(phase, path) != path:
            raise UserError(f"Both {gold_paths[phase]} and {path} are for {phase}. Send only one.")
    if not (gold_paths if files else primary):
        raise UserError(f"Give a primary metric, or gold files that are named after languages of {action.track}.")
    changes: dict[Phase, dict[str, Any]] = defaultdict(dict)
    for phase in action.phases:  # storing is slow, so it precedes the transaction
        latest = versions.get_latest_version(phase)
        if (gold_path := gold_paths.get(phase)) and not (
            latest and latest.gold.sha256 == hashlib.sha256(files[gold_path]).hexdigest()
        ):
            changes[phase]["gold"] = StoredFile.store_file(ContentFile(files[gold_path], name=gold_path))
        if primary and latest and latest.primary != primary:
            changes[phase]["primary"] = primary
    action.phases, action.confirmation = list(changes), True
    outcome = action.run_for_each(
        lambda phase: versions.propose_correction(action.viewer, phase, note, **changes[phase])
    )
    outcome.warnings = describe_unused_paths([path for path, phases in assignments.items() if not phases])
    return outcome


class CorrectionPreview(NamedTuple):
    correction: Correction
    rank_changes: list[corrections.RankChange]  # only of the teams whose rank changes
    drop_count: int
    drop_warning: str


def list_pending_corrections(action: TrackAction) -> list[Correction]:
    pending = Correction.objects.filter(phase__in=action.phases, switched_at=None).order_by("phase__subtask__position")
    return list(
        pending.select_related(
            "scoring__gold", "phase__scoring", "phase__subtask__track", "phase__subtask__competition"
        )
    )


def preview_corrections(action: TrackAction) -> list[CorrectionPreview]:
    previews = []
    for correction in list_pending_corrections(action):
        changes = corrections.preview_correction(correction) if correction.status == Status.DONE else []
        drops = corrections.count_dropped_teams(changes), corrections.describe_dropped_teams(correction, changes)
        previews.append(CorrectionPreview(correction, [change for change in changes if change.has_new_rank], *drops))
    return previews


def resolve_corrections(action: TrackAction, drop_counts: Mapping[int, int], *, switch: bool) -> Outcome:
    """Switch to or discard the previewed corrections. `drop_counts` maps each id to its number of dropped teams."""
    ids = dict(Correction.objects.filter(phase__in=action.phases, pk__in=drop_counts).values_list("phase", "pk"))
    if not ids or len(ids) < len(drop_counts):
        raise Conflict("The corrections that you saw have been replaced or discarded since. Look at the preview again.")

    def resolve_correction(phase: Phase) -> None:
        if switch:
            corrections.switch_to_correction(action.viewer, phase, str(ids[phase.pk]), drop_counts[ids[phase.pk]])
        else:
            versions.discard_correction(action.viewer, phase, str(ids[phase.pk]))

    action.phases, action.confirmation = [phase for phase in action.phases if phase.pk in ids], True
    return action.run_for_each(resolve_correction)
