"""Expands each track of a definition into one subtask per language, and folds subtasks back into a track."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable
from operator import methodcaller
from typing import Any

from competition.core.errors import ErrorCollector
from competition.core.validation import validate_model
from competition.definitions.source import SourceFiles
from competition.models import LANGUAGE_PLACEHOLDER, Competition, Track
from competition.schema import DEFINITION_FILE_NAME, Definition, LanguageOverrides, SubtaskDefinition, TrackDefinition
from scoring.errors import UserError

type Fields = dict[str, Any]
LANGUAGE_CODE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,34}")


def expand_tracks(
    competition: Competition, definition: Definition, source: SourceFiles
) -> tuple[Definition, dict[str, Track]]:
    """Return `definition` with a subtask for each track's language, and the unsaved track of each such subtask slug."""
    subtasks, tracks = list(definition.subtasks), {}
    with ErrorCollector() as errors:
        for position, section in enumerate(definition.tracks):
            track = build_track(competition, section, position)
            with errors.collect():
                for subtask in expand_track(track, section, source):
                    subtasks.append(subtask)
                    tracks[subtask.slug] = track
    fields = {key: getattr(definition, key) for key in definition.model_fields_set} | {"subtasks": subtasks}
    expanded = validate_model(Definition, fields, DEFINITION_FILE_NAME)
    file_counts = Counter(subtask.file.casefold() for subtask in subtasks)
    if duplicates := [row.file for row in subtasks if row.slug in tracks and file_counts[row.file.casefold()] > 1]:
        raise UserError(f"Two subtasks have the file {duplicates[0]}. Give each track its own path in an upload.")
    return expanded, tracks


def build_default_title(slug: str) -> str:
    return f"Track {slug.upper()}" if len(slug) == 1 else slug.capitalize()


def build_track(competition: Competition, section: TrackDefinition, position: int) -> Track:
    title = section.title or build_default_title(section.slug)
    fields = section.model_dump(include={"slug", "file", "missing", "language_names"})
    return Track(competition=competition, title=title, position=position, **fields)


def expand_track(track: Track, section: TrackDefinition, source: SourceFiles) -> list[SubtaskDefinition]:
    shared_fields = section.model_dump(include={"file", "phases"}) | (section.model_extra or {})
    location = f"{DEFINITION_FILE_NAME}, track {track.slug}"
    languages = section.languages or find_languages(section, source.entries)
    if unknown := section.overrides.keys() - set(languages):
        raise UserError(f"{location}: overrides names {min(unknown)}, which is not one of the track's languages.")
    subtasks = []
    with ErrorCollector() as errors:
        for language in languages:
            fields = merge_overrides(shared_fields, section.overrides.get(language, LanguageOverrides()))
            fields = map_strings(fields, methodcaller("replace", LANGUAGE_PLACEHOLDER, language))
            fields.setdefault("title", track.build_subtask_title(language))
            fields |= {"slug": f"{track.slug}-{language}", "language": language}
            with errors.collect():
                subtasks.append(validate_model(SubtaskDefinition, fields, location))
    return subtasks


def find_languages(section: TrackDefinition, paths: Iterable[str]) -> list[str]:
    """Return the sorted values of the placeholder in the `paths` that match a gold pattern, or are inside a match."""
    golds = [str(phase.get("gold")) for phase in section.phases.values()]
    if not (patterns := [posixpath.normpath(gold) for gold in golds if LANGUAGE_PLACEHOLDER in gold]):
        raise UserError(f"Track {section.slug} needs either languages, or a gold path with {LANGUAGE_PLACEHOLDER}.")
    regexes = [re.compile(build_pattern_regex(pattern) + "(/.+)?") for pattern in patterns]
    matches = {match["language"]: path for path in paths for regex in regexes if (match := regex.fullmatch(path))}
    if not matches:
        raise UserError(f"No file matches {' or '.join(patterns)}, so track {section.slug} has no language.")
    if invalid_paths := [path for language, path in matches.items() if not LANGUAGE_CODE.fullmatch(language)]:
        raise UserError(
            f"{', '.join(invalid_paths)}: A language code has up to 35 letters from a to z, digits, hyphens and "
            "underscores. Rename the file, or list the track's languages."
        )
    return sorted(matches)


def build_pattern_regex(pattern: str) -> str:
    prefix, *parts = map(re.escape, pattern.split(LANGUAGE_PLACEHOLDER))
    return f"{prefix}(?P<language>[^/]+){'(?P=language)'.join(parts)}"


def merge_overrides(fields: Fields, overrides: LanguageOverrides) -> Fields:
    """`phases` is merged phase by phase, and a null phase is removed. Any other key is replaced."""
    phases = dict(fields["phases"])
    for slug, phase in overrides.phases.items():
        phases[slug] = None if phase is None else phases.get(slug, {}) | phase
    phases = {slug: phase for slug, phase in phases.items() if phase is not None}
    return fields | (overrides.model_extra or {}) | {"phases": phases}


def split_shared_fields(sections: dict[str, Fields]) -> tuple[Fields, dict[str, Fields]]:
    """The inverse of `merge_overrides`: return the track's fields, and the overrides of each language in `sections`."""
    shared_fields = find_shared_values([fields | {"phases": {}} for fields in sections.values()])
    slugs = dict.fromkeys(slug for fields in sections.values() for slug in fields["phases"])
    shared_phases = {
        slug: find_shared_values([fields["phases"][slug] for fields in sections.values() if slug in fields["phases"]])
        for slug in slugs
    }
    overrides = {}
    for language, fields in sections.items():
        phases = {
            slug: subtract_fields(fields["phases"][slug], shared) if slug in fields["phases"] else None
            for slug, shared in shared_phases.items()
        }
        phases = {slug: phase for slug, phase in phases.items() if phase != {}}
        if differences := subtract_fields(fields | {"phases": phases}, shared_fields):
            overrides[language] = differences
    return shared_fields | {"phases": shared_phases}, overrides


def find_shared_values(sections: list[Fields]) -> Fields:
    """Return the most frequent value of each key that all `sections` have, since an override cannot remove a key."""
    keys = [key for key in sections[0] if all(key in fields for fields in sections)]
    columns = {key: [fields[key] for fields in sections] for key in keys}
    return {key: max(values, key=values.count) for key, values in columns.items()}


def subtract_fields(fields: Fields, shared_fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if (key, value) not in shared_fields.items()}


def map_strings(value: Any, convert: Callable[[str], str]) -> Any:
    """Apply `convert` to every string value of a nested structure."""
    if isinstance(value, dict):
        return {key: map_strings(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, convert) for item in value]
    return convert(value) if isinstance(value, str) else value
