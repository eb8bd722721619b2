"""Defines a phase's manual columns, hands out its runs, and stores the judges' scores."""

import hashlib
import mimetypes
from collections.abc import Collection, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from django.core.files import File
from django.http import StreamingHttpResponse
from django.utils.text import slugify

from competition.core.errors import Conflict
from competition.evaluation.manual import start_collecting, store_gold_placeholder, validate_manual_columns
from competition.evaluation.versions import get_latest_version
from competition.models import Phase, StoredFile, Submission, build_zip_response, mark_board_changed
from competition.permissions.viewer import Viewer
from competition.schema import ManualScoring
from competition.submissions.services import validate_upload_size
from leaderboard.manual_scores.parsing import read_score_sheet
from leaderboard.publication.services import change_ranking
from leaderboard.rendering.spreadsheets import encode_csv
from leaderboard.standings.cache import get_final_split, get_standings
from leaderboard.standings.rows import Row, format_row_name
from scoring.errors import UserError
from scoring.messages import format_count

CODE_LENGTH = 10
FORMAT_SUFFIXES = {
    *mimetypes.types_map,
    *mimetypes.common_types,
    *mimetypes.encodings_map,
    *mimetypes.suffix_map,
    *(".conll", ".conllu", ".ipynb", ".jsonl", ".npy", ".npz", ".parquet", ".zst"),
}

type ManualScores = Mapping[str, Mapping[str, float | None]]  # by run code, then by column key; None deletes a score


class JudgedRun(NamedTuple):
    code: str
    name: str  # the team's real name with the run's division and kind, or the baseline
    submission: Submission

    @property
    def scores(self) -> dict[str, float]:
        return dict(self.submission.manual_scores)

    @property
    def sheet_names(self) -> list[str]:
        """The names by which a score sheet can refer to the run."""
        team = self.submission.team
        return list(filter(None, (self.name, team.name, team.pseudonym))) if team else [self.name]


def list_judged_runs(viewer: Viewer, phase: Phase) -> list[JudgedRun]:
    """Return the runs on the phase's board and on its divisions' boards, by name."""
    viewer.require_organizer()
    if phase.scoring is None:
        return []
    split, divisions = get_final_split(phase.scoring), [None, *viewer.competition.divisions]
    rows = {row.submission_id: row for division in divisions for row in get_standings(phase, split, division)}
    submissions = phase.submissions.select_related("file", "team", "execution__predictions").in_bulk(rows)
    runs = (JudgedRun(compute_run_code(run), format_run_name(run, rows[pk]), run) for pk, run in submissions.items())
    return sorted(runs, key=lambda run: (run.name.casefold(), run.code))


def format_run_name(submission: Submission, row: Row) -> str:
    name = format_row_name(row._replace(team=submission.team.name) if submission.team else row)
    return f"{name} · {submission.division}" if submission.division else name


def compute_run_code(submission: Submission) -> str:
    """The file's storage key is random and never shown, so the code reveals neither the team nor the upload order."""
    return "run-" + hashlib.sha256(f"{submission.pk} {submission.file.content.name}".encode()).hexdigest()[:CODE_LENGTH]


def set_manual_columns(viewer: Viewer, phase: Phase, manual: ManualScoring, note: str = "") -> None:
    """A phase without a gold then collects files. The scores of a removed column are deleted."""
    viewer.require_organizer()
    titles = ", ".join(f"{column.title}{' (primary)' * (column.key == manual.primary)}" for column in manual.columns)
    placeholder = None if phase.scoring_id else store_gold_placeholder()
    with change_ranking(
        viewer.account, phase, f"Set the manual columns of {phase} to {titles or 'none'}.", note
    ) as locked:
        if locked.scoring is None and placeholder and manual.columns:
            locked.scoring = start_collecting(locked, placeholder)
            locked.scoring.save()
        elif locked.scoring and locked.scoring.is_collection and not manual.columns:
            if locked.submissions.exists():
                raise Conflict(f"{locked} has no gold, so its uploads need at least one manual column.")
            locked.scoring.delete()
            locked.scoring = None
        locked.manual_columns, locked.manual_primary = validate_manual_columns(manual, locked.scoring)
        validate_manual_columns(manual, get_latest_version(locked))  # a pending correction may add metrics
        locked.save(update_fields=["scoring", "counts", "manual_columns", "manual_primary"])
        keys = {column.key for column in manual.columns}
        for pk, scores in locked.submissions.exclude(manual_scores={}).values_list("pk", "manual_scores"):
            if scores.keys() - keys:
                Submission.objects.filter(pk=pk).update(
                    manual_scores={key: scores[key] for key in keys & scores.keys()}
                )
        mark_board_changed(locked)


def build_runs_zip(viewer: Viewer, phase: Phase, *, is_anonymous: bool) -> StreamingHttpResponse:
    """An anonymous zip names the files by their codes, whose order is random. `scores.csv` is for the judges."""
    runs, keys = list_judged_runs(viewer, phase), [metric.key for metric in phase.manual_metrics]
    files: dict[str, bytes | StoredFile] = {}
    rows: list[list[object]] = [["run", *([] if is_anonymous else ["team"]), *keys]]
    for run in sorted(runs) if is_anonymous else runs:
        file = run.submission.get_predictions_file()
        stem = run.code if is_anonymous else f"{run.code}-{slugify(run.name)}"
        files[f"runs/{stem}{get_format_suffix(file.name)}"] = file
        rows.append([run.code, *[""] * len(keys)] if is_anonymous else [run.code, run.name, *map(run.scores.get, keys)])
    viewer.record_action(f"Downloaded the {'anonymised ' * is_anonymous}runs of {phase} for human evaluation.")
    return build_zip_response("-".join([*phase.slugs, "runs"]), {"scores.csv": encode_csv(rows)} | files)


def get_format_suffix(file_name: str) -> str:
    """Any other suffix may name the team, as in `news.en-de.otters`."""
    suffix = PurePath(file_name).suffix.lower()
    return suffix if suffix in FORMAT_SUFFIXES else ".txt"


def save_manual_scores(viewer: Viewer, phase: Phase, scores: ManualScores, note: str = "") -> int:
    """Return the number of changed scores. A code may also be that of a run which a later upload has replaced."""
    viewer.require_organizer()
    submissions = {run.code: run.submission for run in find_runs(viewer, phase, scores)}
    if unknown_codes := scores.keys() - submissions.keys():
        raise UserError(f"{phase} has no run {min(unknown_codes)}. Nothing was saved.")
    changes = [
        (submissions[code], key, value)
        for code, values in scores.items()
        for key, value in values.items()
        if submissions[code].manual_scores.get(key) != value
    ]
    if not changes:
        return 0
    summary = "; ".join(
        f"{key} of submission {run.pk}: {'none' if value is None else value}" for run, key, value in changes
    )
    action = f"Set {format_count(len(changes), 'manual score')} in {phase} ({summary})."
    with change_ranking(viewer.account, phase, action, note) as locked:
        if unknown_keys := {key for _, key, _ in changes} - {metric.key for metric in locked.manual_metrics}:
            raise UserError(f"{phase} has no manual column {min(unknown_keys)}. Nothing was saved.")
        current_runs = locked.submissions.only("manual_scores").in_bulk({run.pk for run, _, _ in changes})
        for run, key, value in changes:
            current_scores = current_runs[run.pk].manual_scores | {key: value}
            current_runs[run.pk].manual_scores = {
                key: value for key, value in current_scores.items() if value is not None
            }
        Submission.objects.bulk_update(current_runs.values(), ["manual_scores"], batch_size=500)
        mark_board_changed(locked)
    return len(changes)


def import_score_sheet(viewer: Viewer, phase: Phase, upload: File[Any], note: str = "") -> int:
    """An empty cell keeps the stored score, so several judges' sheets can each fill a part."""
    run_names = {run.code: run.sheet_names for run in list_judged_runs(viewer, phase)}
    if not phase.manual_columns:
        raise Conflict(f"{phase} has no manual column. Add one first.")
    validate_upload_size(upload)
    return save_manual_scores(viewer, phase, read_score_sheet(upload.read(), phase.manual_metrics, run_names), note)


def find_runs(viewer: Viewer, phase: Phase, codes: Collection[str]) -> list[JudgedRun]:
    """Include runs that have left the board."""
    viewer.require_organizer()
    runs = (
        JudgedRun(compute_run_code(run), str(run.team or run.system), run)
        for run in phase.submissions.select_related("file", "team")
    )
    return [run for run in runs if run.code in codes]
