"""Starts the data audits of a competition's subtasks. For organizers only, since findings name gold labels."""

import hashlib
import json
from typing import Any

from django.db.models import prefetch_related_objects
from django.http import Http404
from django.shortcuts import get_object_or_404

from competition.models import BackgroundJob, Phase, Status, Subtask
from competition.permissions.viewer import Viewer
from competition.setup.services.jobs import start_setup_job

AUDIT_HANDLER = "setup.audit_data"

type Audits = list[tuple[Subtask, BackgroundJob]]


def get_or_start_audits(viewer: Viewer) -> Audits:
    """Return each subtask's audit job, starting missing ones."""
    viewer.require_organizer()
    jobs = viewer.competition.background_jobs.filter(handler=AUDIT_HANDLER).exclude(status=Status.FAILED)
    jobs_by_key = {job.arguments["key"]: job for job in jobs.order_by("-pk")}
    subtask_phases: dict[Subtask, list[Phase]] = {}
    prefetch_related_objects(viewer.phases, "downloads")
    for phase in viewer.phases:
        subtask_phases.setdefault(phase.subtask, []).append(phase)
    audits = []
    for subtask in viewer.competition.subtasks.all():
        phases = subtask_phases.get(subtask, [])
        has_custom_scorer = any(phase.scoring and phase.scoring.program_id for phase in phases)
        if has_custom_scorer or not (splits := list_splits(subtask, phases)):
            continue
        inputs: dict[str, Any] = {"splits": splits, "downloads": list_available_downloads(phases)}
        key = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
        if key not in jobs_by_key:  # an audit runs once per distinct set of input files
            jobs_by_key[key] = start_setup_job(viewer, AUDIT_HANDLER, key=key, **inputs)
        audits.append((subtask, jobs_by_key[key]))
    return audits


def list_splits(subtask: Subtask, phases: list[Phase]) -> list[tuple[str, int | None, int, dict[str, Any]]]:
    """Return (name, text id, labels id, task fields) in release order. Phases with equal gold form one split."""
    splits = {}
    if subtask.train_labels_id:
        splits[""] = ("Training data", subtask.train_text_id, subtask.train_labels_id, subtask.task_fields)
    for phase in phases:
        if (
            (scoring := phase.scoring)
            and scoring.fingerprint
            and not (scoring.fingerprint in splits and splits[scoring.fingerprint][1])
        ):
            name = splits[scoring.fingerprint][0] if scoring.fingerprint in splits else phase.title
            splits[scoring.fingerprint] = (name, phase.test_text_id, scoring.gold_id, scoring.task_fields)
    return list(splits.values())


def list_available_downloads(phases: list[Phase]) -> dict[str, list[int]]:
    """Map each phase's title to the file ids of its own and earlier downloads, the latest first."""
    file_ids: list[int] = []
    file_ids_by_title = {}
    for phase in phases:
        file_ids_by_title[phase.title] = file_ids = [download.file_id for download in phase.downloads.all()] + file_ids
    return file_ids_by_title


def get_finding_items(viewer: Viewer, job_id: int, finding_index: int) -> list[str]:
    """Return the ids, or row numbers from 1, of the items that a finding concerns."""
    viewer.require_organizer()
    job = get_object_or_404(viewer.competition.background_jobs, handler=AUDIT_HANDLER, pk=job_id)
    findings = job.result.get("findings", [])
    if finding_index >= len(findings) or not (item_ids := findings[finding_index].get("item_ids")):
        raise Http404
    return list(item_ids)
