"""The checklist of steps to complete before a competition opens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.urls import reverse
from django.utils.timesince import timesince

from competition.gold.confirmations import find_leaks
from competition.models import Competition, Correction, Download, Phase, Submission, Subtask, list_phases
from competition.permissions.gold_visibility import VersionIndex, get_effective_visibility, list_scoring_versions
from competition.setup.services.audits import Audits
from scoring.messages import format_count

GAP_TOLERANCE = timedelta(minutes=1)  # closing at 23:59 and opening at 00:00 is not a gap
STEP_TITLES = {"trial": "Trial upload"}  # the default is the capitalized key
TEMPLATE_NOTICE = "All data here is generated."
MAX_LISTED_NAMES = 5


@dataclass(frozen=True)
class Step:
    key: str
    title: str
    done: bool
    detail: str
    url: str


def build_checklist(competition: Competition, audits: Audits) -> list[Step]:
    phases = list(list_phases(competition))

    def build_step(key: str, problems: Iterable[str], summary: str, url_name: str, phase: Phase | None = None) -> Step:
        """The step links to `phase` if given, otherwise to the view `url_name`. Without problems it shows `summary`."""
        url = reverse(url_name, args=[competition.slug])
        if phase:
            url = f"{reverse('setup_phase', args=phase.slugs)}#{key}"
        sentences = list(problems)
        if len(sentences) > MAX_LISTED_NAMES:
            sentences[MAX_LISTED_NAMES:] = [f"There are {len(sentences) - MAX_LISTED_NAMES} more."]
        detail = " ".join(sentences)
        return Step(key, STEP_TITLES.get(key, key.capitalize()), not detail, detail or f"{summary}.", url)

    subtasks = join_names(competition.subtasks.values_list("title", flat=True))
    titles = dict.fromkeys(phase.title if phase.closes else f"{phase.title} (no deadline)" for phase in phases)
    phase_without_gold = next((phase for phase in phases if not phase.scoring), None)
    download_problems, download_phase = find_download_problems(competition, phases)
    download_problems += [*find_generated_files(competition, phases), *find_mismatches(audits)]
    no_terms = [] if competition.terms else ["Set the rules that teams accept when they register."]
    return [
        build_step("gold", find_gold_problems(competition, phases), subtasks, "setup_subtasks", phase_without_gold),
        build_step("schedule", find_schedule_problems(competition, phases), join_names(titles), "setup_schedule"),
        build_step("downloads", download_problems, "Teams have files to work on", "setup_subtasks", download_phase),
        build_step("pages", find_page_problems(competition), join_names(competition.pages.all()), "setup_pages"),
        build_step("terms", no_terms, "Teams accept them when they register", "setup_terms"),
        build_step("trial", find_trial_problems(competition), "Each subtask has scored a file", "submit"),
    ]


def find_download_problems(competition: Competition, phases: list[Phase]) -> tuple[list[str], Phase | None]:
    """Also return the first phase that has a problem."""
    incomplete = list(competition.subtasks.exclude(phases__downloads__isnull=False))
    missing = [] if phases and not incomplete else [f"Teams have no files to work on{join_names(incomplete, ' in ')}."]
    leaks = find_leaks(competition, phases)
    messages = dict.fromkeys(
        f"{leak.download} is withheld from teams." if leak.download.is_withheld else leak.message for leak in leaks
    )
    incomplete_ids = {subtask.pk for subtask in incomplete}
    affected = [phase for phase in phases if leaks and phase.pk == leaks[0].download.phase_id]
    affected += [phase for phase in phases if phase.subtask_id in incomplete_ids]
    return [*missing, *messages], affected[0] if affected else None


def get_generated_file_ids(competition: Competition, key: str) -> list[int]:
    """`key` is a key of the template import's result. Release 0.1.0 stored only "generated_golds"."""
    template_job = competition.background_jobs.filter(handler="setup.import_template").first()
    return list(template_job.result.get(key, [])) if template_job else []


def find_generated_files(competition: Competition, phases: list[Phase]) -> Iterator[str]:
    if not (file_ids := get_generated_file_ids(competition, "generated_files")):
        return
    downloads = Download.objects.filter(phase__in=phases, file__in=file_ids).select_related("file")
    if names := list(dict.fromkeys(map(str, downloads))):
        yield f"Teams still download the template's generated {join_names(names)}. Replace or remove them."
    if with_text := [phase for phase in phases if phase.test_text_id in file_ids]:
        yield f"The template's generated test text is still in {format_count(len(with_text), 'phase')}."
    if with_training_data := competition.subtasks.filter(Q(train_text__in=file_ids) | Q(train_labels__in=file_ids)):
        yield f"The template's generated training data is still in {join_names(with_training_data)}."


def find_mismatches(audits: Audits) -> Iterator[str]:
    findings = ((subtask, finding) for subtask, audit in audits for finding in audit.result.get("findings", []))
    names = (f"{subtask} · {finding['split']}" for subtask, finding in findings if finding["check"] == "mismatch")
    if text := join_names(dict.fromkeys(names)):
        yield f"The files do not match the labels in {text}. The data audit says how."


def join_names(items: Iterable[object], prefix: str = "") -> str:
    names = list(map(str, items))
    text = ", ".join(names[:MAX_LISTED_NAMES])
    if len(names) > MAX_LISTED_NAMES:
        text += f" and {len(names) - MAX_LISTED_NAMES} more"
    return text and prefix + text


def find_gold_problems(competition: Competition, phases: list[Phase]) -> Iterator[str]:
    if not phases:
        yield "Drop a gold file to make the first subtask."
    if without_gold := [phase for phase in phases if not phase.scoring]:
        yield f"No gold, and so no uploads, in {join_names(without_gold)}."
    generated = get_generated_file_ids(competition, "generated_golds")
    if samples := [phase for phase in phases if phase.scoring and phase.scoring.gold_id in generated]:
        phase_count = format_count(len(samples), "phase")
        yield f"The template's generated gold is still in {phase_count}. Replace it with your own."
    pending = Correction.objects.filter(phase__in=phases, switched_at=None).select_related("phase__subtask")
    if changing := [correction.phase for correction in pending]:
        yield f"A change of scoring has not taken effect in {join_names(changing)}."


def find_schedule_problems(competition: Competition, phases: list[Phase]) -> list[str]:
    if not any(phase.state in ("upcoming", "open") for phase in phases):
        return ["No phase is open or still to come."]
    index = VersionIndex(list_scoring_versions(competition.pk))
    hidden = [
        f"{phase} hides its scores, since another phase keeps the same gold secret."
        for phase in phases
        if phase.state == "open" and get_effective_visibility(phase, index) != phase.results
    ]
    return list_schedule_warnings(competition, phases) + hidden


def list_schedule_warnings(competition: Competition, phases: list[Phase] | None = None) -> list[str]:
    """Return gap and overlap warnings. One that applies to every subtask is listed once, without subtask names."""
    subtasks: dict[Subtask, list[Phase]] = {}
    for phase in sorted(phases or list_phases(competition), key=lambda phase: (phase.subtask.position, phase.opens)):
        subtasks.setdefault(phase.subtask, []).append(phase)
    subtasks_by_warning: dict[str, list[Subtask]] = {}
    for subtask, subtask_phases in subtasks.items():
        for warning in find_schedule_gaps(subtask_phases):
            subtasks_by_warning.setdefault(warning, []).append(subtask)
    return [
        warning if len(affected) == len(subtasks) else f"{join_names(affected)}: {warning}"
        for warning, affected in subtasks_by_warning.items()
    ]


def find_schedule_gaps(phases: list[Phase]) -> Iterator[str]:
    if not phases:
        return
    earlier = phases[0]  # the latest-closing phase so far
    for later in phases[1:]:
        if earlier.closes is None:
            yield f"{earlier.title} has no deadline, so it overlaps {later.title}."
        elif later.opens - earlier.closes > GAP_TOLERANCE:
            gap = timesince(earlier.closes, later.opens + GAP_TOLERANCE / 2)
            yield f"There is a gap of {gap} between {earlier.title} and {later.title}."
        elif earlier.closes - later.opens > GAP_TOLERANCE:
            end = min(earlier.closes, later.closes or earlier.closes)
            yield f"{earlier.title} and {later.title} overlap by {timesince(later.opens, end + GAP_TOLERANCE / 2)}."
        if earlier.closes and (later.closes is None or later.closes > earlier.closes):
            earlier = later


def find_page_problems(competition: Competition) -> list[str]:
    bodies = [page.body for page in competition.pages.all()]
    if any(TEMPLATE_NOTICE in body for body in bodies):
        return ["A page says that the data is generated. Take that out once the data is your own."]
    return [] if any(map(str.strip, bodies)) else ["Say what the task is, and what teams upload."]


def find_trial_problems(competition: Competition) -> list[str]:
    subtasks = competition.subtasks.all()
    scored = Submission.objects.filter(phase__subtask__competition=competition, team=None, status=Submission.DONE)
    untried = subtasks.exclude(pk__in=scored.values("phase__subtask"))
    if subtasks and not untried:
        return []
    return [f"Upload predictions{join_names(untried, ' to ')}. A starting kit's sample will do. No board shows it."]
