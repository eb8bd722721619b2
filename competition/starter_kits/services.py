"""Building starting kits and requesting baseline training."""

import re
import shlex
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.utils import timezone

from baselines.common.files import encode_lines
from baselines.common.optional_packages import INSTALL_COMMAND
from baselines.text import BASELINES
from competition.core.errors import Conflict
from competition.core.zips import build_zip
from competition.jobs.dispatch import start_background_job
from competition.models import UNFINISHED_STATUSES, BackgroundJob, Phase, Queue, Status, StoredFile, build_zip_response
from competition.permissions.viewer import Viewer, list_kit_phases
from scoring.errors import UserError
from scoring.sandbox.programs import find_script_name
from scoring.task_types import create_task_type, get_task_type

SAMPLE_HANDLER = "starter_kits.write_sample"
RETRY_DELAY = timedelta(minutes=10)
type KitFiles = dict[str, bytes | StoredFile]  # keyed by path in the kit
LABELS_FILE_NAME = "labels.txt"
BASELINE = "tfidf-logreg"  # it takes seconds, and needs no optional package
TRAINING_HANDLER = "starter_kits.train_baseline"


def build_starter_kit(viewer: Viewer, subtask_slug: str, site_url: str) -> HttpResponseBase | None:
    """Return the zip, or None while sample jobs are unfinished. Each scoring version's sample is written once."""
    subtask = get_object_or_404(viewer.competition.subtasks, slug=subtask_slug)
    phases = list_kit_phases(viewer, subtask)
    scored = [phase for phase in phases if phase.scoring and phase.scoring.has_built_in_scorer]
    samples = {phase: get_or_start_sample_job(phase) for phase in scored}
    if any(job.is_unfinished for job in samples.values()):
        return None

    files: KitFiles = collect_data_files(phases)
    for phase, job in samples.items():
        files |= build_sample_files(phase, job.result["sample"].encode()) if job.result else {}
    if labels := subtask.task.labels:
        files[LABELS_FILE_NAME] = encode_lines(f"{label.id}\t{label.symbol}\t{label.name}" for label in labels)
    steps = [PhaseCommands(phase, phases, files) for phase in phases if phase.scoring]
    login = format_command("login", site_url)
    context = {"viewer": viewer, "subtask": subtask, "site_url": site_url, "login": login, "steps": steps}
    context["submission_hint"] = get_task_type(subtask.task.type).submission_hint
    files["README.txt"] = render_to_string("starter_kits/readme.txt", context).encode()
    name = f"{viewer.competition.slug}-{subtask.slug}-kit"
    return build_zip_response(name, {f"{name}/{path}": file for path, file in files.items()})


def build_sample_files(phase: Phase, sample: bytes) -> KitFiles:
    """A phase that runs a Python script gets a program that writes `sample`, both as source files and zipped."""
    if phase.code is None:
        return {get_sample_path(phase): sample}
    if phase.code.protocol or not (script_name := find_script_name(phase.code.command)).endswith(".py"):
        return {}
    if phase.subtask.task.type == "sequence":  # its sample has the hidden sentences' lengths
        program = {script_name: render_to_string("starter_kits/predict_tags.py.txt").encode()}
    else:
        program = {script_name: render_to_string("starter_kits/predict.py.txt").encode(), "template.txt": sample}
    sources: KitFiles = {f"samples/{phase.slug}/{name}": content for name, content in program.items()}
    return sources | {get_sample_path(phase): build_zip(program)}


def get_or_start_sample_job(phase: Phase) -> BackgroundJob:
    competition = phase.subtask.competition
    arguments = {"scoring": phase.scoring_id} | ({"for_code": True} if phase.code_id else {})
    jobs = competition.background_jobs.filter(handler=SAMPLE_HANDLER, arguments=arguments)
    usable = jobs.exclude(status=Status.FAILED, finished_at__lt=timezone.now() - RETRY_DELAY)
    queue = phase.scoring.get_queue(Queue.LIVE) if phase.scoring else Queue.LIVE
    fields = {"competition": competition, "queue": queue, "arguments": arguments}
    return usable.first() or start_background_job(SAMPLE_HANDLER, **fields)


def collect_data_files(phases: list[Phase]) -> KitFiles:
    """Return the distinct downloads by path, with names that are safe for any file system and shell."""
    files: dict[str, StoredFile] = {}
    for download in (download for phase in phases for download in phase.team_downloads):
        file = download.file
        name = re.sub(r"[^\w.+-]|^\.|\.$", "_", file.name)
        while files.setdefault(f"data/{name}", file).sha256 != file.sha256:
            name = f"{download.phase.slug}-{name}"
    return dict(files)


def get_sample_path(phase: Phase) -> str:
    return f"samples/{phase.slug}.{'zip' if phase.code_id else 'txt'}"


def format_command(*words: str, **options: str) -> str:
    """Use `--name=value`, so that a value may start with a dash. Empty options are omitted."""
    flags = [f"--{name.replace('_', '-')}={shlex.quote(value)}" for name, value in options.items() if value]
    return " ".join(["tallyboard", shlex.join(words), *flags])


@dataclass
class PhaseCommands:
    """The README's commands for one phase, which use only the kit's files. A command that does not apply is ""."""

    phase: Phase
    phases: list[Phase]
    files: KitFiles

    def find_path(self, target: StoredFile | None) -> str:
        stored = {file.sha256: path for path, file in self.files.items() if isinstance(file, StoredFile)}
        return stored.get(target.sha256, "") if target else ""

    def find_text_and_gold_paths(self, phase: Phase) -> tuple[str, str]:
        if phase.scoring is None or phase.scoring.program_id:
            return "", ""
        return self.find_path(phase.test_text), self.find_path(phase.scoring.gold)

    @property
    def training_files(self) -> tuple[str, str] | None:
        """The paths of the training text and labels or, if those are not released, of a phase's text and gold."""
        subtask = self.phase.subtask
        training_paths = self.find_path(subtask.train_text), self.find_path(subtask.train_labels)
        pairs = (training_paths, *map(self.find_text_and_gold_paths, self.phases))
        return next((pair for pair in pairs if len({*pair} - {""}) == 2), None)

    @property
    def is_tested_on_training_data(self) -> bool:
        return self.training_files == self.find_text_and_gold_paths(self.phase)

    @property
    def sample_path(self) -> str:
        return get_sample_path(self.phase) if get_sample_path(self.phase) in self.files else ""

    @property
    def run_path(self) -> str:
        return f"runs/{self.phase.slug}.txt" if self.train_command else self.sample_path

    @property
    def parse_options(self) -> dict[str, str]:
        task = self.phase.subtask.task
        labels = LABELS_FILE_NAME if task.labels else ""
        return {"labels": labels, "id_column": task.id_column, "value_column": task.value_column}

    @property
    def train_command(self) -> str:
        task_type, (text, _) = create_task_type(self.phase.subtask.task), self.find_text_and_gold_paths(self.phase)
        if self.phase.code_id or not (task_type.has_single_label and text and (training := self.training_files)):
            return ""
        words = ["--train", *training, "--test", text, "--output", f"runs/{self.phase.slug}.txt"]
        flags = ["--ranking"] if task_type.has_ranked_labels else []
        return format_command("baseline", BASELINE, *words, *flags, **self.parse_options)

    @property
    def score_command(self) -> str:
        _, gold = self.find_text_and_gold_paths(self.phase)
        if (
            self.phase.code_id
            or not (gold and self.run_path and self.phase.scoring)
            or self.phase.scoring.task.item_scorer
        ):
            return ""  # an item scorer is not in the kit
        task = self.phase.scoring.task
        lists = {
            name: ",".join(getattr(task, name))
            for name in ("average_over", "value_columns", "slice_columns", "metrics")
        }
        options = (f"--option={name}={value}" for name, value in task.options.items())
        return format_command("score", gold, self.run_path, *options, type=task.type, **lists, **self.parse_options)

    @property
    def run_command(self) -> str:
        sample_input = next((download for download in self.phase.team_downloads if download.is_sample_input), None)
        if not (self.phase.code and self.sample_path and sample_input):
            return ""
        return format_command(
            "run", self.sample_path, self.find_path(sample_input.file), command=self.phase.code.command
        )

    @property
    def check_command(self) -> str:
        return self.format_site_command("check", self.run_path) if self.run_path else ""

    @property
    def submit_command(self) -> str:
        is_available = self.phase.state in ("open", "upcoming")
        return self.format_site_command("submit", self.run_path or "YOUR_FILE") if is_available else ""

    def format_site_command(self, action: str, file: str) -> str:
        competition, subtask, phase = self.phase.slugs
        return format_command(action, competition, file, subtask=subtask, phase=phase)


@transaction.atomic
def start_training(viewer: Viewer, phase: Phase, name: str) -> BackgroundJob:
    """Return the unfinished job for the same phase and baseline if there is one; otherwise start a job."""
    viewer.require_organizer()
    if name not in BASELINES:
        raise UserError(f"There is no such baseline. Choose one of: {', '.join(BASELINES)}.")
    if not BASELINES[name].is_installed:
        raise Conflict(
            f"This site lacks a package for {name}. Its operator can run, in the site's clone: {INSTALL_COMMAND}"
        )
    require_trainable(phase.lock())
    arguments = {"phase": phase.pk, "title": str(phase), "name": name}
    unfinished = list_training_jobs(viewer).filter(status__in=UNFINISHED_STATUSES)
    if running_job := unfinished.filter(arguments__phase=phase.pk, arguments__name=name).first():
        return running_job
    viewer.record_action(f"Started to train the baseline {name} for {phase}.")
    owners = {"competition": viewer.competition, "user": viewer.account}
    return start_background_job(TRAINING_HANDLER, queue=Queue.BULK, arguments=arguments, **owners)


def list_training_jobs(viewer: Viewer) -> QuerySet[BackgroundJob]:
    viewer.require_organizer()
    return viewer.competition.background_jobs.filter(handler=TRAINING_HANDLER).order_by("-pk")


def require_trainable(phase: Phase) -> None:
    if reason := get_training_error(phase):
        raise Conflict(reason)


def get_training_error(phase: Phase) -> str:
    """Return why no baseline can be trained for `phase`, or "" if one can."""
    subtask, scoring = phase.subtask, phase.scoring
    if scoring and scoring.program_id:
        return f"{subtask} has its own scorer. Upload a run yourself, and mark it as a baseline."
    if not create_task_type(subtask.task).has_single_label:
        return f"{subtask} does not have one label an item. Upload a run yourself, and mark it as a baseline."
    if not (subtask.train_text_id and subtask.train_labels_id):
        return f"{subtask} has no training data. Add its texts and labels in the subtask's settings."
    if scoring is None or scoring.is_collection:
        return f"{phase} has no gold. Add one in the phase's settings."
    if not phase.test_text_id:
        return f"{phase} has no test text to predict. Add it in the phase's settings."
    return ""
