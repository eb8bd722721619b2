"""Creating a competition from a set of gold files, and editing a track."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from competition.core.errors import Conflict
from competition.core.zips import build_zip
from competition.jobs.dispatch import start_background_job
from competition.models import BackgroundJob, Phase, Queue, Track, User
from competition.permissions.viewer import Viewer, require_creator
from competition.setup.services.competitions import generate_competition_slug
from competition.setup.services.editing import save_fields, validate_unique_title
from competition.setup.services.jobs import store_upload
from competition.teams.services.members import lock_all_phases

DETECTION_HANDLER = "setup.detect_tracks"
IMPORT_HANDLER = "setup.import_tracks"


def start_track_detection(user: User, uploads: Mapping[str, File[Any]]) -> BackgroundJob:
    """`uploads` is one zip, or the files of a directory by path."""
    require_creator(user)
    archive = next(iter(uploads.values()))
    if len(uploads) > 1 or not str(archive.name).lower().endswith(".zip"):
        archive = ContentFile(build_zip({path: upload.read() for path, upload in uploads.items()}), name="golds.zip")
    arguments = {"file": store_upload(archive).pk}
    return start_background_job(DETECTION_HANDLER, user=user, queue=Queue.BULK, arguments=arguments)


def start_track_import(
    user: User, detection: BackgroundJob, title: str, tracks: Sequence[dict[str, Any]]
) -> BackgroundJob:
    """`tracks` are entries of `tracks` in tallyboard.yaml. The draft's phases all open now."""
    require_creator(user)
    opens = timezone.now().replace(second=0, microsecond=0).isoformat()
    slugs = {slug for track in tracks for slug in track["phases"]}
    phases = [phase | {"opens": opens} for phase in detection.result["phases"] if phase["slug"] in slugs]
    definition = {
        "format": 1,
        "slug": generate_competition_slug(title),
        "title": title,
        "phases": phases,
        "tracks": tracks,
    }
    arguments = {"file": detection.arguments["file"], "definition": definition}
    return start_background_job(IMPORT_HANDLER, user=user, queue=Queue.BULK, arguments=arguments)


@transaction.atomic
def update_track(viewer: Viewer, track: Track, **fields: Any) -> None:
    """`fields` are any of title, missing and language_names. Subtasks with a generated title are renamed."""
    competition = viewer.lock_as_organizer()
    lock_all_phases(competition)
    track, phases = competition.tracks.get(pk=track.pk), Phase.objects.filter(subtask__track=track)
    validate_unique_title(
        fields.get("title", track.title), [other.title for other in competition.tracks.exclude(pk=track.pk)], "track"
    )
    if fields.get("missing", track.missing) != track.missing and phases.exclude(published_at=None).exists():
        raise Conflict(f"{track} has published results, so its rule for skipped languages stays as it is.")
    subtasks = [
        subtask for subtask in track.subtasks.all() if subtask.title == track.build_subtask_title(subtask.language)
    ]
    if changed := save_fields(track, **fields):
        for subtask in subtasks:
            save_fields(subtask, title=track.build_subtask_title(subtask.language))
        phases.update(revision=F("revision") + 1)
        viewer.record_action(f"Changed the {', '.join(changed).replace('_', ' ')} of {track}.")
