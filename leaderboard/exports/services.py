"""Builds the exports. They contain every score, so only organizers can download them."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import batched

from django.db.models import Exists, F, OuterRef, Q
from django.http import Http404, HttpResponseBase
from django.utils.text import slugify

from competition.definitions.exporter import Files, export_competition
from competition.models import (
    Competition,
    Result,
    ScoringVersion,
    Split,
    Submission,
    build_zip_response,
    list_phases,
    record_audit_entry,
)
from competition.permissions.viewer import Viewer
from leaderboard.exports.grades import Rows, generate_grade_rows, generate_invitation_rows, load_standings
from leaderboard.rendering.spreadsheets import build_csv_response, build_xlsx_response, encode_csv
from leaderboard.standings.cache import get_final_split, get_standings, parse_sealed_rows
from leaderboard.standings.rows import MAX_QUERY_PARAMETERS
from leaderboard.standings.sorting import build_csv_rows

SUBMISSION_COLUMNS = {
    "submission": "pk",
    "subtask": "phase__subtask__slug",
    "phase": "phase__slug",
    "team": "team__name",
    "uploader": "uploader__username",
    "status": "status",
    "detail": "detail",
    "file": "file__name",
    "file_sha256": "file__sha256",
    "system": "system",
    "description": "description",
    "baseline": "is_baseline",
    "contrastive": "is_contrastive",
    "carried_from": "carried_from",
    "division": "division",
    "retracted": "is_retracted",
    "upload_reason": "upload_reason",
}


RESULT_COLUMNS = ("scoring_version", "current_scoring_version", "split", "problem", "received_at", "links")


def number_scoring_versions(competition: Competition) -> dict[ScoringVersion, int]:
    """Number each phase's versions from 1, without superseded versions that scored nothing."""
    is_used = Exists(Result.objects.filter(submission__phase=OuterRef("phase"), scoring=OuterRef("pk")))
    scorings = ScoringVersion.objects.filter(
        is_used | Q(phase__scoring=F("pk")), phase__subtask__competition=competition
    )
    numbers, counts = {}, Counter[int]()
    for scoring in scorings.select_related("gold", "phase__subtask").order_by("pk"):
        counts[scoring.phase_id] += 1
        numbers[scoring] = counts[scoring.phase_id]
    return numbers


def generate_submission_rows(competition: Competition) -> Rows:
    """Yield a header and one row per result. Only a result of the current scoring version has a rank."""
    versions = number_scoring_versions(competition)
    numbers = {scoring.pk: number for scoring, number in versions.items()}
    metric_lists = [
        *(scoring.metrics for scoring in versions if not scoring.is_collection),
        *(phase.board_metrics for phase in list_phases(competition)),
    ]
    keys = list(dict.fromkeys(metric.key for metrics in metric_lists for metric in metrics))
    yield [*SUBMISSION_COLUMNS, *RESULT_COLUMNS, "on_board_as", "rank", "team_standing", *keys]
    ranks = {
        (row.submission_id, phase.scoring.pk, split): (row.kind, row.rank)
        for phase in list_phases(competition)
        if phase.scoring
        for split in {Split.PUBLIC, get_final_split(phase.scoring)}
        for row in get_standings(phase, split)
    }
    standings = load_standings(competition)
    submissions = Submission.objects.filter(phase__subtask__competition=competition).order_by("pk")
    result_fields = ("results__scoring", "results__split", "results__problem", "results__scores", "manual_scores")
    rows = submissions.values_list(
        *SUBMISSION_COLUMNS.values(), "phase", "team", "phase__scoring", "received_at", "links", *result_fields
    )
    for (
        *cells,
        phase_id,
        team_id,
        current_id,
        received_at,
        links,
        scoring_id,
        split,
        problem,
        scores,
        manual_scores,
    ) in rows.iterator():
        yield [
            *cells,
            numbers.get(scoring_id),
            numbers.get(current_id),
            split,
            problem,
            received_at.isoformat(),
            " ".join(links),
            *ranks.get((cells[0], scoring_id, split), ("", None)),
            standings.get((phase_id, team_id), ""),
            *map(((scores or {}) | manual_scores).get, keys),
        ]


def generate_participant_rows(competition: Competition) -> Rows:
    """Yield a header and one row per member. A team without members has one row, with empty member cells."""
    questions = [question["text"] for question in competition.questions]
    team_columns = {"team": "name"} | ({"pseudonym": "pseudonym"} if competition.pseudonyms else {})
    yield [*team_columns, "admission", "user", "email", "captain", "joined_at", *questions]
    member_fields = [f"memberships__{field}" for field in ("user__username", "user__email", "is_captain", "joined_at")]
    rows = competition.teams.order_by("pk", "memberships").values_list(
        *team_columns.values(), "admission", *member_fields, "answers"
    )
    for *cells, joined_at, answers in rows.iterator():
        yield [*cells, joined_at and joined_at.isoformat(), *map(answers.get, questions)]


RESPONSE_BUILDERS = {"csv": build_csv_response, "xlsx": build_xlsx_response}


def build_export_response(viewer: Viewer, name: str, site_url: str) -> HttpResponseBase:
    viewer.require_organizer()
    competition = viewer.competition
    stem, _, suffix = name.partition(".")
    response: HttpResponseBase
    row_generators: dict[str, Callable[[Competition], Rows]] = {
        "submissions": generate_submission_rows,
        "participants": generate_participant_rows,
        "invitations": partial(generate_invitation_rows, site_url=site_url),
        "grades": generate_grade_rows,
    }
    if stem in row_generators and suffix in RESPONSE_BUILDERS:
        response = RESPONSE_BUILDERS[suffix](f"{competition.slug}-{stem}", row_generators[stem](competition))
    elif name == "competition.zip":
        response = build_zip_response(competition.slug, export_competition(competition))
    elif name == "archive.zip":
        response = build_zip_response(f"{competition.slug}-archive", build_archive_files(competition))
    else:
        raise Http404
    record_audit_entry(competition, viewer.account, f"Downloaded {name}.")
    response["Cache-Control"] = "private, no-cache"
    return response


def build_archive_files(competition: Competition) -> Files:
    """Return the importable competition folder, plus the golds, rankings and counted files under results/."""
    files = export_competition(competition) | {
        "results/submissions.csv": encode_csv(generate_submission_rows(competition))
    }
    for scoring, number in number_scoring_versions(competition).items():
        directory = f"results/{scoring.phase.subtask.slug}/{scoring.phase.slug}/scoring-{number}"
        if not scoring.is_collection:
            files[f"{directory}/gold/{scoring.gold.name}"] = scoring.gold
        if scoring.excluded_items:
            files[f"{directory}/excluded-items.txt"] = "\n".join([*scoring.excluded_items, ""]).encode()
    for phase in list_phases(competition):
        if phase.scoring is None:
            continue
        directory = f"results/{phase.subtask.slug}/{phase.slug}"
        rows = get_standings(phase, get_final_split(phase.scoring))
        files[f"{directory}/ranking.csv"] = encode_csv(build_csv_rows(rows, phase.board_metrics))
        for number, division in enumerate(competition.divisions, 1):
            division_rows = get_standings(phase, get_final_split(phase.scoring), division)
            name = f"division-{number}-{slugify(division.name)}.csv"
            files[f"{directory}/{name}"] = encode_csv(build_csv_rows(division_rows, phase.board_metrics))
            rows = [*rows, *division_rows]
        for publication in phase.publications.select_related("scoring__gold"):
            files[f"{directory}/version-{publication.version}.json"] = publication.document.encode()
            files[f"{directory}/version-{publication.version}.gold"] = publication.scoring.gold
            for board in (None, *competition.divisions):  # include every file that a published version references
                rows = [*rows, *parse_sealed_rows(publication, board)]
        uploads = phase.submissions.select_related("file", "execution__predictions")
        batches = batched((row.submission_id for row in rows), MAX_QUERY_PARAMETERS, strict=False)
        uploads_by_id = {upload.pk: upload for batch in batches for upload in uploads.filter(pk__in=batch)}
        for row in rows:
            upload, run_name = uploads_by_id[row.submission_id], f"{row.submission_id}-{slugify(row.team)}"
            predictions = upload.get_predictions_file()
            files[f"{directory}/predictions/{run_name}/{predictions.name}"] = predictions
            if upload.is_program:
                files[f"{directory}/programs/{run_name}/{upload.file.name}"] = upload.file
    return files
