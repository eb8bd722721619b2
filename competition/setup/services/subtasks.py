"""Adding, editing and deleting subtasks, and starting the jobs that preview a gold and change the scoring."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from django.core.files import File
from django.db import transaction
from django.utils import timezone

from competition.core.errors import Conflict, assign_errors_to_field
from competition.core.text import build_unique_slug
from competition.evaluation.manual import start_collecting, store_gold_placeholder, validate_manual_columns
from competition.models import (
    BackgroundJob,
    Competition,
    Phase,
    Queue,
    ResultVisibility,
    Status,
    StoredFile,
    Subtask,
    deserialize_task,
    list_metrics,
    list_phases,
)
from competition.permissions.viewer import Viewer
from competition.schema import ManualColumn, ManualScoring
from competition.setup.services.editing import save_fields, validate_unique_title
from competition.setup.services.jobs import start_setup_job, store_upload
from competition.setup.services.phases import delete_unused_phase, get_phase_rules, reorder_phases
from scoring.errors import UserError
from scoring.task import ItemScorer, Task

PREVIEW_HANDLER = "setup.preview_gold"


def get_schedule(competition: Competition) -> dict[str, Phase]:
    """Return the first phase with each slug. A new subtask copies these."""
    schedule: dict[str, Phase] = {}
    for phase in list_phases(competition):
        schedule.setdefault(phase.slug, phase)
    return schedule


def add_subtask(
    viewer: Viewer,
    preview_job: BackgroundJob,
    title: str,
    primary: str = "",
    phases: Collection[str] = (),
    results: str = ResultVisibility.PUBLIC,
) -> BackgroundJob:
    """Start a job that creates a subtask from a previewed gold, used in the scheduled `phases`.

    The first subtask instead gets one phase, which opens immediately with the visibility `results`. The job first
    checks that no download contains the gold.
    """
    viewer.require_organizer()
    task = get_previewed_task(preview_job)
    validate_new_subtask(viewer.competition, title, phases)
    primary = primary or list_metrics(asdict(task))[0].key
    fields = {"title": title, "primary": primary, "phases": list(phases), "results": results, "task": asdict(task)}
    queue = get_setup_queue(task)
    return start_setup_job(viewer, "setup.add_subtask", queue, gold=preview_job.arguments["gold"], **fields)


@transaction.atomic
def add_judged_subtask(
    viewer: Viewer, title: str, criterion: str, phases: Collection[str] = (), results: str = ResultVisibility.PUBLIC
) -> None:
    """Create a subtask without a gold. Its `phases` collect files, and rank by a manual column titled `criterion`."""
    viewer.lock_as_organizer()
    manual = ManualScoring(columns=[ManualColumn(key=build_unique_slug(criterion, "score", []), title=criterion)])
    manual_fields = validate_manual_columns(manual, None)
    collecting_phases = create_subtask(viewer, Task(), title, list_metrics(asdict(Task()))[0].key, phases, results)
    placeholder = store_gold_placeholder()
    for phase in collecting_phases:
        phase.scoring = start_collecting(phase, placeholder)
        phase.scoring.save()
        phase.manual_columns, phase.manual_primary = manual_fields
        phase.save(update_fields=["scoring", "counts", "manual_columns", "manual_primary"])


def validate_new_subtask(competition: Competition, title: str, phases: Collection[str]) -> None:
    if (schedule := get_schedule(competition)) and not (phases and schedule.keys() >= set(phases)):
        raise UserError(f"Choose the phases that this gold is for, from: {', '.join(schedule)}.")
    validate_unique_title(title, [other.title for other in competition.subtasks.all()], "subtask")


def create_subtask(
    viewer: Viewer, task: Task, title: str, primary: str, phases: Collection[str], results: str
) -> list[Phase]:
    """Requires the competition lock. Returns the new phases that use the gold."""
    competition = viewer.competition
    validate_new_subtask(competition, title, phases)
    others, schedule = list(competition.subtasks.all()), get_schedule(competition)
    slug = build_unique_slug(title, "subtask", [other.slug for other in others])
    subtask = Subtask(competition=competition, slug=slug, position=others[-1].position + 1 if others else 0)
    subtask.task = task
    save_fields(subtask, title=title, primary=primary)
    now = timezone.now().replace(second=0, microsecond=0)
    default_schedule = {"evaluation": {"title": "Evaluation", "opens": now, "results": results}}
    scored_phases = []
    for name, rules in ({name: get_phase_rules(phase) for name, phase in schedule.items()} or default_schedule).items():
        phase = Phase(subtask=subtask, slug=name)
        save_fields(phase, **rules)
        if name in phases or not schedule:
            scored_phases.append(phase)
    reorder_phases(competition)
    viewer.record_action(f"Added the subtask {subtask}.")
    return scored_phases


@transaction.atomic
def update_subtask(viewer: Viewer, subtask: Subtask, title: str, language: str, file: str) -> None:
    others = list(viewer.lock_as_organizer().subtasks.exclude(pk=subtask.pk))
    validate_unique_title(title, [other.title for other in others], "subtask")
    if subtask.track and (language, file) != (subtask.language, subtask.file):
        raise Conflict(
            f"The language and the file name of {subtask} follow from {subtask.track}, so they cannot change."
        )
    with assign_errors_to_field("file"):
        if set(file) & set("/\\") and not subtask.track:
            raise UserError("Give the file's name without a directory.")
        if file and file.casefold() in {other.file.casefold() for other in others}:
            raise Conflict(f"Another subtask's file is called {file}. Each needs a name of its own.")
        if file != subtask.file and subtask.file and subtask.phases.filter(submissions__team__isnull=False).exists():
            raise Conflict(f"Teams' zips may hold {subtask.file}, and could not be rescored under another name.")
    if changed := save_fields(subtask, title=title, language=language, file=file):
        record_subtask_change(viewer, subtask, f"Changed the {', '.join(changed)} of {subtask}.")


def set_training_data(viewer: Viewer, subtask: Subtask, text: File[Any], labels: File[Any]) -> BackgroundJob:
    viewer.require_organizer()
    file_ids = store_upload(text).pk, store_upload(labels).pk
    return start_setup_job(viewer, "setup.set_training_data", subtask=subtask.pk, text=file_ids[0], labels=file_ids[1])


@transaction.atomic
def save_training_data(viewer: Viewer, subtask: Subtask, text: StoredFile | None, labels: StoredFile | None) -> None:
    """None removes both files."""
    viewer.require_organizer()
    if save_fields(subtask, train_text=text, train_labels=labels):
        record_subtask_change(viewer, subtask, f"{'Set' if text else 'Removed'} the training data of {subtask}.")


def record_subtask_change(viewer: Viewer, subtask: Subtask, action: str) -> None:
    for phase in subtask.phases.order_by("pk"):
        phase.increment_revision()
    viewer.record_action(action)


@transaction.atomic
def delete_subtask(viewer: Viewer, subtask: Subtask) -> None:
    viewer.lock_as_organizer()
    for phase in subtask.phases.order_by("pk"):
        delete_unused_phase(phase)
    subtask.delete()
    viewer.competition.tracks.filter(subtasks=None).delete()
    viewer.record_action(f"Deleted the subtask {subtask}.")


def has_custom_scorer(subtask: Subtask) -> bool:
    """If so, only the scorer can parse the subtask's gold, and `subtask.task` is unused."""
    return subtask.phases.filter(scoring__program__isnull=False).exists()


def start_gold_preview(
    viewer: Viewer, gold: StoredFile, phase: Phase | None = None, labels: StoredFile | None = None, **options: Any
) -> BackgroundJob:
    """Start a read-only job. `options` are fields of the task; without them or a phase, they are detected."""
    files: dict[str, Any] = {"gold": gold.pk, "labels": labels.pk if labels else None}
    queue = Queue.CUSTOM if options.get("item_scorer") else Queue.LIVE
    return start_setup_job(viewer, PREVIEW_HANDLER, queue, phase=phase.pk if phase else None, options=options, **files)


def get_previewed_task(preview_job: BackgroundJob) -> Task:
    if preview_job.status != Status.DONE:
        raise Conflict(preview_job.detail or "The gold is still being read. Try again in a moment.")
    return deserialize_task(preview_job.result["task"])


def use_gold(
    viewer: Viewer, phase: Phase, preview_job: BackgroundJob, related_slugs: Collection[str] = (), note: str = ""
) -> BackgroundJob:
    """Apply the previewed gold and task to `phase`, and to the subtask's phases whose slugs are in `related_slugs`."""
    task, subtask = get_previewed_task(preview_job), phase.subtask
    if subtask.task not in (task, deserialize_task(preview_job.result["earlier_task"])):
        raise Conflict(f"The scoring of {subtask} has changed since this gold was read. Drop the file again.")
    keys = [metric.key for metric in list_metrics(asdict(task))]
    primary = phase.scoring.primary if phase.scoring else subtask.primary
    primary = primary if primary in keys else keys[0]
    golds = dict.fromkeys(subtask.phases.filter(slug__in=[phase.slug, *related_slugs]), preview_job.arguments["gold"])
    return change_scoring(viewer, subtask, task, primary, golds=golds, note=note)


def get_setup_queue(task: Task) -> Queue:
    return Queue.CUSTOM if task.item_scorer else Queue.BULK


def set_item_scorer(viewer: Viewer, subtask: Subtask, scorer: ItemScorer, primary: str, note: str) -> BackgroundJob:
    task = Task(id_column=subtask.task.id_column, value_column=subtask.task.value_column, item_scorer=scorer)
    return change_scoring(viewer, subtask, task, primary or subtask.primary, note=note)


def change_scoring(
    viewer: Viewer,
    subtask: Subtask,
    task: Task,
    primary: str,
    *,
    label_list: str | None = None,
    labels_file: StoredFile | None = None,
    golds: Mapping[Phase, int] | None = None,
    note: str = "",
) -> BackgroundJob:
    """Propose a correction for each affected phase. Published phases are included only if `note` is set.

    `labels_file`, or else `label_list`, replaces the task's labels. The values of `golds` are StoredFile ids.
    """
    viewer.require_organizer()
    if has_custom_scorer(subtask):
        raise Conflict(f"{subtask} has a scorer of its own. Change its gold or metric as a correction of the phase.")
    keys = [metric.key for metric in list_metrics(asdict(task))]  # empty until a worker has run a new item scorer
    if keys and primary not in keys:
        raise UserError(f"The primary metric of a {task.type} task is one of {', '.join(keys)}.")
    return start_setup_job(
        viewer,
        "setup.change_scoring",
        get_setup_queue(task),
        subtask=subtask.pk,
        task=asdict(task),
        primary=primary,
        label_list=label_list,
        labels_file=labels_file.pk if labels_file else None,
        golds={phase.slug: file for phase, file in (golds or {}).items()},
        note=note,
    )
