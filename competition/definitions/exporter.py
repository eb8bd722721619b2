"""Exports a competition as a competition folder that imports to an equal competition."""

from typing import Any

import yaml
from django.utils.text import slugify

from competition.core.languages import build_language_regex
from competition.definitions.tracks import map_strings, split_shared_fields
from competition.models import (
    LANGUAGE_PLACEHOLDER,
    PAGE_IMAGE_DIRECTORY,
    Competition,
    Download,
    Phase,
    ScoringVersion,
    StoredFile,
    Subtask,
    Track,
    list_metrics,
)
from competition.permissions.gold_visibility import Confirmation, get_confirmation
from competition.schema import DEFINITION_FILE_NAME, SETTING_KEYS, Code, Scorer
from scoring.task import Task

type Files = dict[str, bytes | StoredFile]


def export_competition(competition: Competition) -> Files:
    """The result includes every gold file, so only organizers may receive it."""
    return Exporter(competition).export_files()


class Exporter:
    def __init__(self, competition: Competition) -> None:
        self.competition = competition
        self.files: Files = {}
        # Phase slug -> (position, rules in the first subtask that has the phase).
        self.schedule: dict[str, tuple[int, dict[str, Any]]] = {}

    def export_files(self) -> Files:
        competition = self.competition
        subtasks = [self.export_subtask(subtask) for subtask in competition.subtasks.filter(track=None)]
        tracks = [self.export_track(track) for track in competition.tracks.all()]
        schedule = sorted(self.schedule.items(), key=lambda item: item[1][0])
        pages = enumerate(competition.pages.all(), 1)
        fields = ("slug", *SETTING_KEYS)
        paths = {"logo": self.add_file(competition.logo), "terms": self.add_text("terms.md", competition.terms)}
        definition = {
            "format": 1,
            **drop_empty_values({field: getattr(competition, field) for field in fields} | paths),
            "pages": {
                page.title: self.add_text(f"pages/{number}-{slugify(page.title)}.md", page.body or "\n")
                for number, page in pages
            },
            "phases": [{"slug": slug, **drop_empty_values(rules)} for slug, (_, rules) in schedule],
            **(drop_empty_values({"subtasks": subtasks, "tracks": tracks}) or {"subtasks": []}),
        }
        for image in competition.page_images.select_related("file"):
            self.files[f"{PAGE_IMAGE_DIRECTORY}/{image.name}"] = image.file
        content = yaml.safe_dump(definition, sort_keys=False, allow_unicode=True).encode()
        return {DEFINITION_FILE_NAME: content} | self.files

    def add_text(self, name: str, text: str) -> str | None:
        if not text:
            return None
        self.files[name] = text.encode()
        return name

    def add_file(self, file: StoredFile | None, directory: str = "data") -> str | None:
        """Return the file's export path. Files that share a name go in separate directories, keeping the name."""
        if file is None:
            return None
        name = f"{directory}/{file.name}"
        if getattr(self.files.setdefault(name, file), "sha256", None) != file.sha256:
            name = f"{directory}/{file.sha256[:12]}/{file.name}"
            self.files[name] = file
        return name

    def add_download(self, download: Download) -> str | None:
        """A file that is not named after its language is probably shared by the track, so it is written once."""
        phase = download.phase
        if build_language_regex(phase.subtask.language).search(download.file.name):
            return self.add_file(download.file, get_data_directory(phase.subtask, f"{phase.slug}/downloads"))
        return self.add_file(download.file)

    def export_track(self, track: Track) -> dict[str, Any]:
        sections = {subtask.language: self.export_language(track, subtask) for subtask in track.subtasks.all()}
        shared_fields, overrides = split_shared_fields(sections)
        fields = {field: getattr(track, field) for field in ("slug", "title", "file", "missing", "language_names")}
        return (
            drop_empty_values(fields | {"languages": list(sections)})
            | shared_fields
            | drop_empty_values({"overrides": overrides})
        )

    def export_language(self, track: Track, subtask: Subtask) -> dict[str, Any]:
        """Return the subtask's keys that the track does not imply, with the placeholder in its paths."""
        implied = {
            "slug": subtask.slug,
            "language": subtask.language,
            "title": track.build_subtask_title(subtask.language),
            "file": track.file.replace(LANGUAGE_PLACEHOLDER, subtask.language),
        }
        language_regex = build_language_regex(subtask.language)

        def insert_placeholder(text: str) -> str:
            return language_regex.sub(LANGUAGE_PLACEHOLDER, text) if text in self.files else text

        fields = self.export_subtask(subtask)
        return {
            key: map_strings(value, insert_placeholder) for key, value in fields.items() if value != implied.get(key)
        }

    def export_subtask(self, subtask: Subtask) -> dict[str, Any]:
        phases = list(subtask.phases.all())
        custom_scoring = next((phase.scoring for phase in phases if phase.scoring and phase.scoring.program), None)
        scorer = self.export_scorer(custom_scoring)
        directory = get_data_directory(subtask, "train")
        train = {
            "text": self.add_file(subtask.train_text, directory),
            "labels": self.add_file(subtask.train_labels, directory),
        }
        fields = {field: getattr(subtask, field) for field in ("slug", "title", "language", "primary", "file")}
        if not custom_scoring and subtask.primary not in [metric.key for metric in list_metrics(subtask.task_fields)]:
            del fields["primary"]  # a column of a custom scorer whose phases have all been deleted
        if custom_scoring:
            fields |= {"scorer": scorer, "columns": list(map(drop_empty_values, custom_scoring.columns))}
        else:
            fields |= self.export_task(subtask.task, subtask.slug)
        fields["train"] = train if all(train.values()) else None
        exported_phases = {phase.slug: self.export_phase(phase, scorer) for phase in phases}
        return drop_empty_values(fields) | {"phases": exported_phases}

    def export_task(self, task: Task, name: str) -> dict[str, Any]:
        labels = "".join(f"{label.id}\t{label.symbol}\t{label.name}".rstrip("\t") + "\n" for label in task.labels)
        scorer = task.item_scorer
        return {
            "type": None if scorer else task.type,
            "item_scorer": scorer and self.add_text(f"item_scorers/{name}/{scorer.name}", scorer.source),
            "id_column": task.id_column,
            "value_column": task.value_column,
            "labels": self.add_text(f"labels/{name}.txt", labels),
            "average_over": list(task.average_over),
            "value_columns": list(task.value_columns),
            "slice_columns": list(task.slice_columns),
            "metrics": list(task.metrics),
            "options": dict(task.options),
        }

    def export_scorer(self, scoring: ScoringVersion | None) -> dict[str, Any] | None:
        if scoring is None or scoring.program is None:
            return None
        fields = {field: getattr(scoring.program, field) for field in Scorer.model_fields if field != "program"}
        return drop_empty_values({"program": self.add_file(scoring.program.archive)} | fields)

    def export_phase(self, phase: Phase, subtask_scorer: dict[str, Any] | None) -> dict[str, Any]:
        rules = {field: getattr(phase, field) for field in ("title", "opens", "closes", "results", "counts", "carry")}
        rules["limit"] = drop_empty_values({"total": phase.total_limit, "daily": phase.daily_limit})
        _, scheduled = self.schedule.setdefault(phase.slug, (phase.position, rules))
        directory = get_data_directory(phase.subtask, phase.slug)
        files: dict[str, Any] = {"test_text": self.add_file(phase.test_text, directory)}
        if phase.manual_columns:
            files["manual"] = drop_empty_values({"columns": phase.manual_columns, "primary": phase.manual_primary})
        if (scoring := phase.scoring) and not scoring.is_collection:
            private_file, name = self.add_file(scoring.private_file, directory), f"{phase.subtask.slug}/{phase.slug}"
            private = {"share": scoring.private_share, "seed": scoring.private_seed, "file": private_file}
            files |= {"gold": self.add_file(scoring.gold, directory), "private": drop_empty_values(private)}
            files["excluded_items"] = self.add_text(f"excluded/{name}.txt", "\n".join([*scoring.excluded_items, ""]))
            # As when a task change was not applied to this phase.
            if not scoring.program_id and scoring.task != phase.subtask.task:
                files["task"] = drop_empty_values(self.export_task(scoring.task, name))
            if scoring.primary != phase.subtask.primary:
                files["primary"] = scoring.primary
            if (scorer := self.export_scorer(scoring)) != subtask_scorer:
                files["scorer"] = scorer
        downloads = {download: self.add_download(download) for download in phase.downloads.all()}
        files["downloads"] = list(downloads.values())
        if code := phase.code:
            sample_input = next((path for download, path in downloads.items() if download.is_sample_input), None)
            paths = {"input": self.add_file(code.input, directory), "sample_input": sample_input}
            paths["ingestion_program"] = self.add_file(code.ingestion_program, directory)
            fields = {field: getattr(code, field) for field in Code.model_fields if field not in paths}
            files["code"] = drop_empty_values(paths | fields)
        files["withheld"] = [path for download, path in downloads.items() if download.is_withheld]
        for confirmation in Confirmation:
            files[confirmation.value] = [
                path
                for download, path in downloads.items()
                if confirmation in map(get_confirmation, download.confirmed_findings)
            ]
        return {key: value for key, value in rules.items() if value != scheduled[key]} | drop_empty_values(files)


def get_data_directory(subtask: Subtask, name: str) -> str:
    """A track's files get one directory for each language, so that one path pattern describes all of them."""
    return f"data/{subtask.slug}/{name}" if subtask.track_id else "data"


def drop_empty_values(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
