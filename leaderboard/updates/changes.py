"""Compares two competitions by their exports, so that every key of tallyboard.yaml is compared."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

import yaml
from django.forms import model_to_dict

from competition.core.times import format_utc
from competition.core.validation import validate_model
from competition.definitions.exporter import export_competition
from competition.definitions.source import SourceFiles
from competition.definitions.tracks import Fields, expand_tracks, map_strings
from competition.models import Competition, Program, ScoringVersion, StoredFile
from competition.permissions.gold_visibility import Confirmation
from competition.schema import DEFINITION_FILE_NAME, Definition, TaskDefinition, TrackDefinition

# A subtask's keys that each of its phases inherits. They are compared by phase, since a correction changes one phase.
INHERITED_KEYS = (*TaskDefinition.model_fields, "primary", "scorer", "columns")
TRACK_KEYS = TrackDefinition.model_fields.keys() - {"slug", "languages", "phases", "overrides"}
ORDERED_KEYS = ("pages", "phases", "tracks", "subtasks")
DERIVED_VERSION_FIELDS = {
    "id",
    "phase",
    "fingerprint",
    "test_set",
    "items",
    "part_fingerprints",
    "slices",
    "created_at",
}
MAX_VALUE_LENGTH = 200


class Location(NamedTuple):
    kind: Literal["competition", "page", "track", "subtask", "phase"]
    name: str = ""  # a page's title, or the slug of a track or subtask
    phase: str = ""

    @property
    def path(self) -> str:
        return f"{self.name}/{self.phase}" if self.phase else self.name

    def __str__(self) -> str:
        return f"the {self.kind} {self.path}".rstrip()


class FileDigest(NamedTuple):
    name: str  # empty where the name has no effect
    sha256: str


class Change(NamedTuple):
    """Without a `key`, the location itself is added (`old` is None) or deleted (`new` is None)."""

    location: Location
    key: str
    old: Any
    new: Any


type State = dict[Location, Fields]
COMPETITION = Location("competition")


def build_state(competition: Competition) -> State:
    """Return the effective value of each key, with a `FileDigest` in place of each path."""
    files = export_competition(Competition.objects.get(pk=competition.pk))
    content = files.pop(DEFINITION_FILE_NAME)
    assert isinstance(content, bytes)
    exported = validate_model(Definition, yaml.safe_load(content), "The competition's export")
    definition, tracks = expand_tracks(competition, exported, SourceFiles({}))
    digests = {path: compute_digest(file) for path, file in files.items()}

    def insert_digests(fields: Fields) -> Any:
        return map_strings(fields, lambda text: digests.get(text, text))  # type: ignore[arg-type, return-value]

    state = {COMPETITION: insert_digests(definition.model_dump(exclude={"slug", *ORDERED_KEYS}))}
    state[COMPETITION] |= {key: [item.slug for item in getattr(definition, key)] for key in ORDERED_KEYS[1:]}
    state[COMPETITION]["pages"] = list(definition.pages)
    state |= {Location("page", title): {"text": digests[path]} for title, path in definition.pages.items()}
    state |= {Location("track", track.slug): track.model_dump(include=TRACK_KEYS) for track in definition.tracks}
    for subtask in definition.subtasks:
        fields = insert_digests(subtask.model_dump(exclude={"slug", "phases"}))
        track = tracks.get(subtask.slug)
        state[Location("subtask", subtask.slug)] = fields | {"track": track and track.slug}
        for slug, phase in definition.resolve_phases(subtask).items():
            state[Location("phase", subtask.slug, slug)] = resolve_phase(insert_digests(phase.model_dump()), fields)
    return state


def compute_digest(file: bytes | StoredFile) -> FileDigest:
    if isinstance(file, StoredFile):
        return FileDigest(file.name, file.sha256)
    return FileDigest("", hashlib.sha256(file.replace(b"\r\n", b"\n")).hexdigest())  # the services store LF


def resolve_phase(phase: Fields, subtask: Fields) -> Fields:
    task = phase.pop("task") or {}
    phase |= {key: task.get(key, phase.get(key) or subtask[key]) for key in INHERITED_KEYS}
    if phase["gold"] and not phase["scorer"]:
        phase["gold"] = phase["gold"]._replace(name="")
    del phase["withheld"]  # the site releases a download itself, once it reveals no secret gold
    return phase | {key: set(phase[key]) for key in ("downloads", *Confirmation)}


def list_changes(old_state: State, new_state: State) -> list[Change]:
    changes = [
        Change(location, "", fields, None) for location, fields in old_state.items() if location not in new_state
    ]
    scored_slugs = {location.name for location, fields in old_state.items() if fields.get("gold")}
    for location, new in new_state.items():
        if (old := old_state.get(location)) is None:
            changes.append(Change(location, "", None, new))
            continue
        has_own_scoring = old["gold"] and new["gold"] if location.phase else location.name not in scored_slugs
        for key in new:
            if key not in INHERITED_KEYS or has_own_scoring:
                changes += compare_values(location, key, old[key], new[key])
    return changes


def compare_values(location: Location, key: str, old: Any, new: Any) -> Iterator[Change]:
    if location == COMPETITION and key in ORDERED_KEYS:  # additions and deletions are changes of their own
        shared_names = set(old) & set(new)
        old, new = ([name for name in names if name in shared_names] for names in (old, new))
    elif key in Confirmation:  # a confirmation cannot be revoked
        old, new = set(), new - old
    if old != new:
        yield Change(location, str(key), old, new)


def get_version_changes(old: ScoringVersion | None, new: ScoringVersion) -> dict[str, Any]:
    """Return the fields of `new` that differ from `old`, as arguments of `propose_correction`."""
    names = (column.name for column in ScoringVersion._meta.fields if column.name not in DERIVED_VERSION_FIELDS)
    return {
        name: getattr(new, name)
        for name in names
        if old is None or get_comparable_value(old, name) != get_comparable_value(new, name)
    }


def get_comparable_value(version: ScoringVersion, name: str) -> object:
    match value := getattr(version, name):
        case StoredFile():
            return value.sha256, value.name if version.program_id else ""
        case Program():
            return model_to_dict(value, exclude=["id", "archive"]), value.archive.name, value.archive.sha256
    return value


def describe_changes(changes: Iterable[Change]) -> list[str]:
    """Return one line for each distinct change, with all locations that it applies to."""
    changes, paths = list(changes), defaultdict(list)
    whole_subtasks = {
        change.location.name for change in changes if change.location.kind == "subtask" and not change.key
    }
    for location, key, old, new in changes:
        if key:
            descriptions = describe_difference(f"order of {key}" if key in ORDERED_KEYS else key, old, new)
        elif location.phase and location.name in whole_subtasks:
            continue
        else:
            descriptions = ["added" if old is None else "deleted"]
        for description in descriptions:
            paths[location.kind, description].append(location.path)
    return [
        f"{kind.capitalize()}{'s' * (len(names) > 1)} {', '.join(names)}".rstrip() + f": {description}"
        for (kind, description), names in paths.items()
    ]


def describe_difference(key: str, old: Any, new: Any) -> list[str]:
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            line for name in old | new for line in describe_difference(f"{key}.{name}", old.get(name), new.get(name))
        ]
    if isinstance(new, set):
        old_names, new_names = {file.name for file in old - new}, {file.name for file in new - old}
        groups = {"add": new_names - old_names, "replace": new_names & old_names, "remove": old_names - new_names}
        return [f"{key}: {verb} {name}" for verb, names in groups.items() for name in sorted(names)]
    if key == "private.seed" or (isinstance(old, FileDigest) and isinstance(new, FileDigest) and old.name == new.name):
        return [f"{key} is replaced"]
    return [f"{key} from {format_value(old)} to {format_value(new)}"]


def format_value(value: Any) -> str:
    """The seed of a private split is omitted, since it determines the private items."""
    match value:
        case None | "" | []:
            return "none"
        case FileDigest():
            return value.name or "a file"
        case datetime():
            return format_utc(value)
        case dict():
            items = (f"{key}: {format_value(item)}" for key, item in value.items() if item and key != "seed")
            return f"{{{', '.join(items)}}}"
        case list():
            return f"[{', '.join(map(format_value, value))}]"
        case bool():
            return str(value).lower()
    return str(value) if len(str(value)) <= MAX_VALUE_LENGTH else f"{str(value)[:MAX_VALUE_LENGTH]}…"
