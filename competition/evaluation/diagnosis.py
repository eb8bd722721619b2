"""Says what a refused file seems to be, from facts that its team can see: public files, ids and item counts."""

from contextlib import suppress

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.text import get_text_list

from competition.evaluation.gold_cache import load_cached_gold
from competition.models import Phase, StoredFile, list_phases
from scoring import read_predictions
from scoring.errors import InvalidFile
from scoring.readers.archives import unpack_file

MAX_CANDIDATE_PHASES = 8  # each costs one parse of the file, and may load a gold
MAX_EXTRA_LINES = 3  # a header, or the brackets of a JSON list


def explain_refusal(error: InvalidFile, file: StoredFile, phase: Phase) -> InvalidFile:
    """Return `error`, preceded by a sentence on what `file` is if that is recognized."""
    if error.reason == "too large" or not phase.scoring or not phase.scoring.has_built_in_scorer:
        return error
    try:
        content = unpack_file(file.read(), settings.FILE_LIMITS, [], phase.subtask.file)
    except InvalidFile:
        return error
    explanation = (
        describe_input_file(content, phase)
        or describe_download(file, phase)
        or describe_matching_phases(content, phase)
    )
    return InvalidFile(f"{explanation} {error}", error.reason) if explanation else error


def describe_input_file(content: bytes, phase: Phase) -> str:
    inputs = {"test text": phase.test_text, "training text": phase.subtask.train_text}
    for name, file in inputs.items():
        with suppress(InvalidFile):
            if file and unpack_file(file.read(), settings.FILE_LIMITS, []).split() == content.split():
                return f"This file is the {name} itself. Upload your predictions for the test text."
    return ""


def describe_download(file: StoredFile, phase: Phase) -> str:
    names = [download.file.name for download in phase.team_downloads if download.file.sha256 == file.sha256]
    return f"This file is the download {names[0]} itself. Upload your predictions." if names else ""


def describe_matching_phases(content: bytes, phase: Phase) -> str:
    """Only phases that have opened are tried, since a format check reveals the same facts about them."""
    line_count = content.strip().count(b"\n") + 1
    is_plausible = Q(subtask=phase.subtask_id) | Q(scoring__items__range=(line_count - MAX_EXTRA_LINES, line_count))
    phases = list_phases(phase.subtask.competition_id).filter(
        is_plausible, opens__lte=timezone.now(), scoring__items__gt=0, scoring__program=None, code=None
    )
    candidates = sorted(
        phases.exclude(pk=phase.pk),
        key=lambda candidate: (candidate.subtask_id != phase.subtask_id, candidate.slug != phase.slug),
    )
    names = [str(candidate) for candidate in candidates[:MAX_CANDIDATE_PHASES] if is_valid_for(content, candidate)]
    return (
        f"This file seems to be for {get_text_list([*names[:3]], 'or')}: it fits there, but not here." if names else ""
    )


def is_valid_for(content: bytes, phase: Phase) -> bool:
    assert phase.scoring
    if phase.scoring.task.item_scorer:  # its validator runs only on the custom queue
        return False
    # `load_cached_gold` raises `RuntimeError`, and another phase's unreadable gold must not fail this upload.
    with suppress(InvalidFile, RuntimeError):
        return bool(read_predictions(content, load_cached_gold(phase.scoring).gold, limits=settings.FILE_LIMITS))
    return False
