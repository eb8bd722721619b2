"""Handlers of setup jobs. They parse gold, so only workers import them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Min
from django.utils import timezone

from baselines.datasets import write_template
from competition.bundles.conversion import ImportReport
from competition.bundles.importer import import_source
from competition.definitions.source import SourceFiles, open_archive
from competition.evaluation.versions import build_draft_version, get_latest_version, propose_correction
from competition.gold.code_input import validate_code_input
from competition.gold.confirmations import confirm_findings
from competition.gold.download_scan import get_gold_source, list_gold_sources, scan_download, scan_downloads_and_lock
from competition.gold.inspection import (
    fill_derived_fields,
    get_inspected_versions,
    read_stored_gold,
    validate_excluded_rows,
)
from competition.gold.splits import read_stored_slices
from competition.gold.texts import validate_test_text, validate_training_data
from competition.jobs.leases import build_invalid_fields, finish_job
from competition.models import (
    UNFINISHED_STATUSES,
    BackgroundJob,
    Competition,
    Correction,
    Download,
    Phase,
    ScoringVersion,
    StoredFile,
    Subtask,
    User,
    Visibility,
    delete_stored_file,
    deserialize_task,
    list_phases,
)
from competition.permissions.gold_visibility import Confirmation, validate_downloads
from competition.permissions.viewer import get_job_viewer
from competition.schema import DEFINITION_FILE_NAME, parse_definition
from competition.setup.services.code import save_code_setup
from competition.setup.services.competitions import generate_competition_slug
from competition.setup.services.jobs import CLEANUP_HANDLER, get_object_or_error, list_orphaned_files
from competition.setup.services.phases import save_test_text
from competition.setup.services.subtasks import create_subtask, save_training_data
from scoring import Gold, Label, Task, detect_task, read_labels
from scoring.audit import Split, audit, labels_of, read_texts
from scoring.audit.downloads import can_contain_items
from scoring.errors import InvalidFile, UserError, prefix_errors
from scoring.leakage.ordering import compute_fingerprint
from scoring.messages import format_count
from scoring.readers.label_matching import merge_labels
from scoring.task_types import get_task_type

GRACE_PERIOD = timedelta(days=1)  # time allowed for confirming a previewed gold


def import_template(job: BackgroundJob) -> None:
    def finish_import(competition: Competition, report: ImportReport) -> None:
        golds = [phase.scoring.gold_id for phase in list_phases(competition) if phase.scoring]
        fields = ("train_text", "train_labels", "phases__test_text", "phases__downloads__file")
        file_ids = sorted({pk for row in competition.subtasks.values_list(*fields) for pk in row if pk})
        finish_job(job, competition=competition, result={"generated_golds": golds, "generated_files": file_ids})

    with TemporaryDirectory() as name:
        directory = Path(name)
        write_template(job.arguments["template"], directory, None)
        definition = parse_definition((directory / DEFINITION_FILE_NAME).read_bytes())
        import_draft(directory, job, job.arguments["slug"] or generate_competition_slug(definition.slug), finish_import)


def import_zip(job: BackgroundJob) -> None:
    def finish_import(competition: Competition, report: ImportReport) -> None:
        finish_job(job, competition=competition, result={"report": asdict(report)})

    file = get_object_or_error(StoredFile, job.arguments["file"])
    try:
        with file.open_content() as content, open_archive(content, file.size) as source:
            import_draft(source, job, job.arguments["slug"], finish_import)
    except UserError:
        delete_stored_file(file)
        raise
    delete_stored_file(file)


def import_draft(
    source: Path | SourceFiles,
    job: BackgroundJob,
    slug: str,
    before_commit: Callable[[Competition, ImportReport], None],
) -> None:
    owner = get_object_or_error(User, job.user_id or 0)
    options: dict[str, Any] = {"slug": slug or None, "confirmed": job.arguments.get("confirmed")}
    import_source(source, owner=owner, visibility=Visibility.DRAFT, before_commit=before_commit, **options)


def preview_gold(job: BackgroundJob) -> None:
    arguments = job.arguments
    file = get_object_or_error(StoredFile, arguments["gold"])
    current_task = get_object_or_error(Phase, arguments["phase"]).subtask.task if arguments["phase"] else None
    task = deserialize_task(asdict(current_task or Task()) | arguments["options"])
    if not current_task and not arguments["options"]:
        task = replace(detect_task(file.read(), settings.FILE_LIMITS), labels=())
    if arguments["labels"]:
        labels = get_object_or_error(StoredFile, arguments["labels"])
        task = replace(task, labels=parse_label_list(labels.name, labels.read(), job, [file]))
    if not get_task_type(task.type).has_labels:
        task = replace(task, labels=(), average_over=())
    try:
        gold = read_stored_gold(file, task) if arguments["labels"] else read_with_new_labels(file, task)
        slices = read_stored_slices(file, gold)
    except UserError as error:  # the page's form starts from the detected task, as when a tokenizer is missing
        finish_job(job, result={"task": asdict(task)}, **build_invalid_fields(error))
        return
    result = {
        "task": asdict(gold.task),
        "earlier_task": asdict(current_task) if current_task else None,
        "items": gold.items,
        "slice_count": len(slices),
        "fingerprint": compute_fingerprint(gold),
        "by_id": bool(gold.ids),
        "preview": gold.format_preview(8),
        "notes": gold.notes,
        "support": gold.task_type.count_labels(gold.scored_values),
        "new_labels": [label.id for label in gold.task.labels if task.labels and label not in task.labels],
    }
    finish_job(job, result=result)


def parse_label_list(
    name: str, content: bytes, job: BackgroundJob, uploaded_golds: Iterable[StoredFile] = ()
) -> tuple[Label, ...]:
    """Reject a gold file as the label list, which is public: (id, answer) rows also parse as (label, symbol)."""
    with prefix_errors(name):
        labels = read_labels(content, settings.FILE_LIMITS)
    if any(label.symbol or label.name for label in labels):
        versions = ScoringVersion.objects.filter(phase__subtask__competition=job.competition, program=None)
        for gold in {*uploaded_golds, *(version.gold for version in versions.select_related("gold"))}:
            with suppress(InvalidFile):
                if read_labels(gold.read(), settings.FILE_LIMITS) == labels:
                    message = f"{name} is the gold {gold}, and the list of labels is public. List each label once."
                    raise UserError(message)
    return labels


def read_with_new_labels(file: StoredFile, task: Task) -> Gold:
    """A test gold may hold labels that the trial gold lacked."""
    try:
        return read_stored_gold(file, task)
    except InvalidFile as error:
        if error.reason != "unknown label":
            raise
    gold_labels = read_stored_gold(file, replace(task, labels=(), average_over=())).task.labels
    return read_stored_gold(file, replace(task, labels=merge_labels(task.labels, gold_labels)))


def change_scoring(job: BackgroundJob) -> None:
    """The change is proposed atomically across the subtask's phases."""
    viewer, arguments = get_job_viewer(job), job.arguments
    subtask = get_object_or_error(Subtask, arguments["subtask"])
    task, primary = build_requested_task(job), arguments["primary"]
    if task.item_scorer and not task.item_scorer.scores:
        task, primary = inspect_item_scorer(subtask, task, primary)
    fields: dict[str, Any] = {"task_fields": asdict(task), "primary": primary}
    is_changed = (task, primary) != (subtask.task, subtask.primary)
    replaced = subtask.phases.filter(slug__in=arguments["golds"])
    golds = {phase: get_object_or_error(StoredFile, arguments["golds"][phase.slug]) for phase in replaced}
    if task != subtask.task or not golds:
        golds = get_golds_to_rescore(subtask, task, primary, published=bool(arguments["note"])) | golds
    changes = {phase: {"gold": golds[phase], **fields} for phase in sorted(golds, key=lambda phase: phase.pk)}
    drafts = [build_draft_version(get_latest_version(phase), phase, changes[phase]) for phase in changes]
    for scoring in drafts:
        fill_derived_fields(scoring, get_inspected_versions(subtask))
        validate_excluded_rows(scoring.phase.scoring, scoring)
    sources = set(map(get_gold_source, drafts)) - list_gold_sources(subtask)
    with scan_downloads_and_lock(viewer.competition, {task} - list_scored_tasks(viewer.competition), sources, subtask):
        corrections = [propose_correction(viewer, phase, arguments["note"], **changes[phase]) for phase in changes]
        validate_drafts(viewer.competition, zip(corrections, drafts, strict=True))
        if is_changed and not corrections:  # otherwise the subtask is updated when a correction takes effect
            Subtask.objects.filter(pk=subtask.pk).update(**fields)
            viewer.record_action(f"Changed the scoring of {subtask}.")
        finish_job(job, result={"corrections": [correction.pk for correction in corrections]})


def inspect_item_scorer(subtask: Subtask, task: Task, primary: str) -> tuple[Task, str]:
    """Run a new scorer on a gold, to find its scores. The first replaces a current `primary` that it lacks."""
    versions = filter(None, map(get_latest_version, subtask.phases.all()))
    if (version := next((version for version in versions if not version.is_collection), None)) is None:
        raise UserError(f"{subtask} needs a gold before an item scorer, which is tested on it.")
    gold = read_stored_gold(version.gold, task)
    is_obsolete = primary == subtask.primary and primary not in [score.key for score in gold.task_type.selected_metrics]
    return gold.task, gold.task_type.get_metric("" if is_obsolete else primary).key


def add_subtask(job: BackgroundJob) -> None:
    """The subtask's labels are public, so it is created only if its gold is accepted."""
    viewer, arguments = get_job_viewer(job), job.arguments
    task, gold = deserialize_task(arguments["task"]), get_object_or_error(StoredFile, arguments["gold"])
    scoring = ScoringVersion(gold=gold, task_fields=asdict(task))
    fill_derived_fields(scoring, [])
    with scan_downloads_and_lock(viewer.competition, {task} - list_scored_tasks(viewer.competition)):
        fields = {name: arguments[name] for name in ("title", "primary", "phases", "results")}
        phases = create_subtask(viewer, task, **fields)
        corrections = [propose_correction(viewer, phase, gold=gold) for phase in phases]
        validate_drafts(viewer.competition, ((correction, scoring) for correction in corrections))
        finish_job(job, result={"corrections": [correction.pk for correction in corrections]})


def validate_drafts(competition: Competition, proposed: Iterable[tuple[Correction, ScoringVersion]]) -> None:
    """Check the downloads against all drafts at once: if one failed in its own job, the rest would leak its labels."""
    for correction, scoring in proposed:
        ScoringVersion.objects.filter(pk=correction.scoring_id).update(part_fingerprints=scoring.part_fingerprints)
    validate_downloads(competition)


def get_golds_to_rescore(subtask: Subtask, task: Task, primary: str, *, published: bool) -> dict[Phase, StoredFile]:
    phases = subtask.phases.all() if published else subtask.phases.filter(published_at=None)
    latest = (
        (phase, version) for phase in phases if (version := get_latest_version(phase)) and not version.is_collection
    )
    return {phase: version.gold for phase, version in latest if (version.task, version.primary) != (task, primary)}


def build_requested_task(job: BackgroundJob) -> Task:
    arguments = job.arguments
    task = deserialize_task(arguments["task"])
    if not get_task_type(task.type).has_labels:
        return replace(task, labels=(), average_over=())
    if arguments["labels_file"]:
        file = get_object_or_error(StoredFile, arguments["labels_file"])
        return replace(task, labels=parse_label_list(file.name, file.read(), job))
    if arguments["label_list"]:
        return replace(task, labels=parse_label_list("The label list", arguments["label_list"].encode(), job))
    if not task.labels or arguments["label_list"] == "":
        raise UserError(f"A {task.type} task needs a list of labels.")
    return task


def add_downloads(job: BackgroundJob) -> None:
    """The files are scanned for gold before the lock is taken, so uploads are not blocked."""
    viewer = get_job_viewer(job)
    files = list(StoredFile.objects.filter(pk__in=job.arguments["files"]).order_by("pk"))
    confirmations = list(map(Confirmation, job.arguments.get("confirmations", [])))
    try:
        while True:
            subtask = get_object_or_error(Phase, job.arguments["phase"]).subtask
            tasks, sources = list_tasks(viewer.competition), list_gold_sources(subtask)
            fingerprints_by_file = {file: scan_download(file, tasks, sources) for file in files}
            with transaction.atomic():
                if list_tasks(viewer.competition.lock()) - tasks or list_gold_sources(subtask) - sources:
                    continue
                phase = get_object_or_error(Phase, job.arguments["phase"])
                for file, fingerprints in fingerprints_by_file.items():
                    phase.downloads.filter(file__name=file.name).delete()
                    download = Download.objects.create(phase=phase, file=file, fingerprints=fingerprints)
                    viewer.record_action(f"Added the download {file} to {phase}.")
                    confirm_findings(download, confirmations, viewer.account)
                validate_downloads(viewer.competition)
                phase.increment_revision()
                return finish_job(job)
    except UserError:
        for file in files:
            delete_stored_file(file)
        raise


def set_test_text(job: BackgroundJob) -> None:
    """The test text identifies gold items, so downloads are rescanned for labelled copies of it."""
    viewer, phase = get_job_viewer(job), get_object_or_error(Phase, job.arguments["phase"])
    text = StoredFile.objects.get(pk=job.arguments["file"])
    validate_test_text(text, get_latest_version(phase))
    golds = {version.gold for version in phase.scorings.all()}
    sources = {source._replace(test_text=text) for source in list_gold_sources(phase.subtask) if source.gold in golds}
    with scan_downloads_and_lock(viewer.competition, sources=sources, within=phase.subtask):
        validate_downloads(viewer.competition)
        save_test_text(viewer, phase, text)
        finish_job(job)


def set_code(job: BackgroundJob) -> None:
    viewer, phase = get_job_viewer(job), get_object_or_error(Phase, job.arguments["phase"])
    input_file = get_object_or_error(StoredFile, job.arguments["input"]) if job.arguments["input"] else None
    if input_file:
        validate_code_input(input_file, get_latest_version(phase))
    with transaction.atomic():
        save_code_setup(viewer, phase, job.arguments["options"], input_file, job.arguments["sample_input"])
        finish_job(job)


def set_training_data(job: BackgroundJob) -> None:
    viewer, subtask = get_job_viewer(job), get_object_or_error(Subtask, job.arguments["subtask"])
    text, labels = (get_object_or_error(StoredFile, job.arguments[name]) for name in ("text", "labels"))
    if not subtask.phases.filter(scoring__program__isnull=False).exists():
        validate_training_data(text, labels, subtask.task)
    with transaction.atomic():
        save_training_data(viewer, subtask, text, labels)
        finish_job(job)


def list_tasks(competition: Competition) -> set[Task]:
    built_in = competition.subtasks.exclude(phases__scoring__program__isnull=False)
    return {subtask.task for subtask in built_in} | list_scored_tasks(competition)


def list_scored_tasks(competition: Competition) -> set[Task]:
    """Return the tasks of all scoring versions, including pending corrections and published phases."""
    versions = ScoringVersion.objects.filter(phase__subtask__competition=competition, program=None)
    return {version.task for version in versions}


def audit_data(job: BackgroundJob) -> None:
    """A file that does not match its labels is a finding, and the other checks run without it."""
    findings: list[dict[str, Any]] = []
    splits, ids_by_split = [], {}
    for name, text_id, labels_id, task_fields in job.arguments["splits"]:
        with record_mismatch(findings, name):
            gold = read_stored_gold(get_object_or_error(StoredFile, labels_id), deserialize_task(task_fields))
            split, ids_by_split[name] = Split(name, labels=labels_of(gold)), gold.ids
            with record_mismatch(findings, name):
                split = add_texts(split, gold, text_id)
            splits.append(split)
            validate_download_items(job.arguments.get("downloads", {}).get(name, []), gold, split)
    for finding in audit(splits):
        ids, numbers = ids_by_split[finding["split"]], finding.pop("details").get("item_numbers", [])
        item_ids = [ids[number - 1] if ids else str(number) for number in numbers]
        findings.append(finding | {"index": len(findings), "item_ids": item_ids})
    finish_job(job, result={"findings": findings})


@contextmanager
def record_mismatch(findings: list[dict[str, Any]], split_name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        message = build_invalid_fields(error)["detail"]
        findings.append({"check": "mismatch", "severity": "problem", "split": split_name, "message": message})


def add_texts(split: Split, gold: Gold, file_id: int | None) -> Split:
    if file_id is None:
        return split
    file = get_object_or_error(StoredFile, file_id)
    with prefix_errors(file):
        return replace(split, texts=read_texts(file.read(), gold, settings.FILE_LIMITS))


def validate_download_items(file_ids: list[int], gold: Gold, split: Split) -> None:
    files = [get_object_or_error(StoredFile, pk) for pk in dict.fromkeys(file_ids)]
    if any(file.size > settings.FILE_LIMITS.upload_bytes for file in files):  # it is not read, and may have the items
        return
    contents = (file.read() for file in files)
    if file_ids and not can_contain_items(contents, gold, split.texts, settings.FILE_LIMITS):
        items = format_count(gold.items, "item") + (" with the test text" if split.texts else "")
        raise UserError(f"No download has the gold's {items}, so teams' predictions would not fit it.")


def delete_orphaned_files(job: BackgroundJob) -> None:
    """Delete the orphaned files that already existed when a cleanup job ran at least GRACE_PERIOD ago.

    Jobs reference files only in their JSON arguments, so the period counts back from the oldest unfinished job.
    """
    unfinished = BackgroundJob.objects.filter(status__in=UNFINISHED_STATUSES)
    cutoff = (unfinished.aggregate(oldest=Min("received_at"))["oldest"] or timezone.now()) - GRACE_PERIOD
    cleanup_jobs = BackgroundJob.objects.filter(handler=CLEANUP_HANDLER).order_by("pk")
    if earlier_job := cleanup_jobs.filter(received_at__lt=cutoff).last():
        for file in list_orphaned_files().filter(pk__lte=earlier_job.arguments["newest"]):
            with suppress(IntegrityError):  # the file gained a reference concurrently
                delete_stored_file(file)
    finish_job(job)
