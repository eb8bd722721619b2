"""Assigns the files of an upload to subtasks by their paths."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from scoring.messages import format_examples


class Routing(NamedTuple):
    subtasks: dict[str, str]  # the subtask of each routed path
    errors: dict[str, str]  # why each other path has no subtask


def list_path_suffixes(path: str) -> list[str]:
    """The casefolded `path` without 0 or more leading directories, with and without its extension, longest first."""
    parts = path.casefold().split("/")
    suffixes = ("/".join(parts[index:]) for index in range(len(parts)))
    return [variant for suffix in suffixes for variant in (suffix, posixpath.splitext(suffix)[0])]


def route_paths(paths: Iterable[str], expected_paths: Mapping[str, str], preferred: Collection[str] = ()) -> Routing:
    """`expected_paths` maps subtasks to their paths. An upload may wrap those in further directories.

    A path without a directory matches by base name, among the `preferred` subtasks if there are any. A path with a
    directory never does: track_c/pred_de.csv is not a prediction for track_a/pred_de.csv.
    """
    by_path, by_name = defaultdict(list), defaultdict(list)
    for subtask, path in expected_paths.items():
        by_path[path.casefold()].append(subtask)
        if not preferred or subtask in preferred:
            by_name[posixpath.basename(path).casefold()].append(subtask)
    routes, errors = defaultdict(list), {}
    for path in paths:
        suffixes = list_path_suffixes(path)
        candidates = [*map(by_path.get, suffixes), *(map(by_name.get, suffixes) if "/" not in path else ())]
        matches = next(filter(None, candidates), [])
        if len(matches) == 1:
            routes[matches[0]].append(path)
        elif matches:
            examples = format_examples([expected_paths[subtask] for subtask in matches])
            errors[path] = f"Its name fits several subtasks. Give it the whole path: {examples}."
        else:
            errors[path] = "Its path matches no subtask."
    for duplicates in (duplicates for duplicates in routes.values() if len(duplicates) > 1):
        errors |= dict.fromkeys(duplicates, f"{format_examples(duplicates)} are for the same subtask. Send only one.")
    return Routing({paths[0]: subtask for subtask, paths in routes.items() if len(paths) == 1}, errors)
