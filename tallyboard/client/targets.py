"""Resolves the subtasks and phases that a command refers to. An ambiguous choice is an error."""

from dataclasses import dataclass
from pathlib import Path

from scoring.errors import UserError
from scoring.readers.archives import list_file_names, list_member_names
from scoring.readers.routing import route_paths
from scoring.task import DEFAULT_LIMITS
from tallyboard.client import Json
from tallyboard.client.display import sanitize_text


@dataclass(frozen=True)
class Target:
    competition: str
    subtask: Json
    phase: Json

    def __str__(self) -> str:
        return f"{self.subtask['title']} · {self.phase['title']}"

    @property
    def path(self) -> str:
        return f"competitions/{self.competition}/subtasks/{self.subtask['slug']}/phases/{self.phase['slug']}"


def resolve_batch_path(file: Path, competition: Json, track: str | None, phase: str | None) -> str | None:
    """Return the API path that routes `file` by its paths, or None if it concerns no track."""
    subtasks = {item["slug"]: item for item in competition["subtasks"] if item["file"]}
    if not track and not any(item.get("track") for item in subtasks.values()):
        return None
    path = f"competitions/{competition['slug']}"
    if track:
        track = select_by_slug("track", competition["tracks"], track, [])["slug"]
        path, matches = f"{path}/tracks/{track}", [item for item in subtasks.values() if item["track"] == track]
    else:
        names = list_member_names(file.read_bytes()) or [file.name]
        routing = route_paths(names, {slug: item["file"] for slug, item in subtasks.items()})
        matches = [subtasks[slug] for slug in routing.subtasks.values()]
        if not matches and all(item["track"] for item in competition["subtasks"]):
            patterns = " or ".join(item["file"] for item in competition["tracks"])
            errors = [f"{name}: {detail}" for name, detail in routing.errors.items()]
            raise UserError(
                sanitize_text("\n".join([*errors, f"Use the paths {patterns}, or give --track or --subtask."]))
            )
        if not any(item["track"] for item in matches):
            return None
    phases = [item for parent in matches for item in parent["phases"]]
    choices = {item["slug"]: item for item in phases}
    open_phases = {item["slug"]: item for item in phases if item["state"] == "open"}
    return f"{path}/phases/{select_by_slug('phase', [*choices.values()], phase, [*open_phases.values()])['slug']}"


def build_targets(competition: Json, batch_path: str, files: list[Json]) -> list[Target]:
    """Return the target of each routed file in a response from `batch_path`."""
    subtasks, phase = {item["slug"]: item for item in competition["subtasks"]}, batch_path.rpartition("/")[2]
    return [resolve_phase(competition, subtasks[file["subtask"]], phase) for file in files]


def resolve_upload_targets(file: Path, competition: Json, subtask: str | None, phase: str | None) -> list[Target]:
    """Without `subtask`, selects the subtasks whose file name matches `file` or one of its members."""
    subtasks = competition["subtasks"]
    with file.open("rb") as stream:
        names = list_file_names(file.name, stream.read(DEFAULT_LIMITS.upload_bytes))
    matches = [] if subtask else [item for item in subtasks if item["file"].casefold() in names]
    return [
        resolve_phase(competition, item, phase)
        for item in matches or [select_by_slug("subtask", subtasks, subtask, subtasks)]
    ]


def resolve_phase(competition: Json, subtask: Json, slug: str | None) -> Target:
    open_phases = [phase for phase in subtask["phases"] if phase["state"] == "open"]
    return Target(competition["slug"], subtask, select_by_slug("phase", subtask["phases"], slug, open_phases))


def resolve_board_targets(competition: Json, subtask: str | None, phase: str | None) -> list[Target]:
    """Each subtask's board of the named phase, or else of its latest phase that has begun."""
    subtasks = [select_by_slug("subtask", competition["subtasks"], subtask, [])] if subtask else competition["subtasks"]

    def get_latest_phase(phases: list[Json]) -> list[Json]:
        return [item for item in phases if item["state"] != "upcoming"][-1:]

    return [
        Target(
            competition["slug"], item, select_by_slug("phase", item["phases"], phase, get_latest_phase(item["phases"]))
        )
        for item in subtasks
    ]


def resolve_slugs(competition: Json, subtask: str | None, phase: str | None) -> tuple[str | None, str | None]:
    """Validates the slugs, so that a typo is not mistaken for a phase without files."""
    subtasks = competition["subtasks"]
    phases = {item["slug"]: item for parent in subtasks for item in parent["phases"]}
    return (
        subtask and select_by_slug("subtask", subtasks, subtask, [])["slug"],
        phase and select_by_slug("phase", list(phases.values()), phase, [])["slug"],
    )


def select_by_slug(option_name: str, choices: list[Json], slug: str | None, defaults: list[Json]) -> Json:
    matches = [choice for choice in choices if choice["slug"].casefold() == slug.casefold()] if slug else defaults
    if len(matches) != 1:
        raise UserError(
            f"Name the {option_name} with --{option_name}: {', '.join(choice['slug'] for choice in choices)}."
        )
    return matches[0]
