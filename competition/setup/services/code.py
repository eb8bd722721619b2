"""Turning code submissions on and off for a phase."""

from typing import Any

from django.conf import settings
from django.core.files import File
from django.db import transaction
from django.db.models import Q

from competition.core.errors import Conflict, TooLarge
from competition.models import BackgroundJob, CodeSetup, Phase, Status, StoredFile
from competition.permissions.code import can_use_environment, require_code_allowed
from competition.permissions.viewer import Viewer
from competition.schema import CodeOptions
from competition.setup.services.jobs import start_setup_job
from scoring.errors import UserError
from scoring.sandbox.programs import CodeLimits


def list_environments(viewer: Viewer) -> list[str]:
    return [name for name in settings.SCORER_ENVIRONMENTS if can_use_environment(viewer.competition.slug, name)]


def start_code_setup(
    viewer: Viewer, phase: Phase, options: CodeOptions, input_file: File[Any] | None, sample_input: int | None
) -> BackgroundJob:
    """A worker validates `input_file`, and then calls `save_code_setup`. `sample_input` is a download's id."""
    viewer.require_organizer()
    require_code_allowed(viewer.competition.slug, options.environment)
    if options.environment not in ("", *list_environments(viewer), phase.code and phase.code.environment):
        raise UserError(f"This site has no environment {options.environment}.")
    if sample_input and not phase.downloads.filter(pk=sample_input).exists():
        raise UserError("The sample input must be one of the phase's downloads.")
    if not (input_file or phase.code_id):
        raise UserError("Choose the hidden input: a zip, or one file.")
    if input_file:
        require_no_team_runs(phase)
        if input_file.size > (max_bytes := CodeLimits(**settings.CODE_LIMITS).input_bytes):
            raise TooLarge(max_bytes)
    arguments: dict[str, Any] = {"phase": phase.pk, "options": options.model_dump(), "sample_input": sample_input}
    return start_setup_job(
        viewer, "setup.set_code", input=input_file and StoredFile.store_file(input_file).pk, **arguments
    )


@transaction.atomic
def save_code_setup(
    viewer: Viewer, phase: Phase, options: dict[str, Any], input_file: StoredFile | None, sample_input: int | None
) -> None:
    phase = phase.lock()
    setup = phase.code or CodeSetup()
    if input_file:
        require_no_team_runs(phase)
        setup.input = input_file
    elif not setup.pk:
        raise Conflict(f"{phase} no longer runs code. Choose the hidden input again.")
    if phase.downloads.filter(pk=sample_input or 0, file__sha256=setup.input.sha256).exists():
        raise UserError(f"The sample input is public, so it cannot be the hidden input {setup.input}.")
    vars(setup).update(options)
    setup.save()
    phase.code = setup
    phase.save(update_fields=["code"])
    phase.downloads.update(is_sample_input=Q(pk=sample_input or 0))
    phase.increment_revision()
    viewer.record_action(f"Set {phase} to run {setup.command} on {setup.input}, for up to {setup.seconds} seconds.")


@transaction.atomic
def remove_code_setup(viewer: Viewer, phase: Phase) -> None:
    viewer.require_organizer()
    phase = phase.lock()
    if phase.code:
        if phase.submissions.filter(is_program=True, team__isnull=False).exists():  # their output must stay hidden
            raise Conflict(f"Teams have uploaded programs to {phase}. Add another phase for predictions.")
        phase.code.delete()
        phase.downloads.update(is_sample_input=False)
        phase.increment_revision()
        viewer.record_action(f"Set {phase} to take predictions instead of programs.")


def require_no_team_runs(phase: Phase) -> None:
    if phase.submissions.exclude(team=None).exclude(status__in=[Status.INVALID, Status.FAILED]).exists():
        raise Conflict(f"Teams have runs in {phase}, which another input would make incomparable. Add another phase.")
