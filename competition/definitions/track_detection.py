"""Infers tracks, phases and languages from a set of gold files. It reads gold, so only workers import it."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from competition.core.languages import build_language_regex, get_language_name
from competition.core.text import build_unique_slug
from competition.definitions.source import SourceFiles
from competition.definitions.tracks import build_default_title
from competition.models import LANGUAGE_PLACEHOLDER
from scoring import Task, detect_task
from scoring.errors import InvalidFile, UserError
from scoring.readers.archives import is_auxiliary_file

WORD = re.compile(r"\{language\}|[A-Za-z0-9]+")
LANGUAGE_CANDIDATES = [  # one word, or two as in pt-BR; never the extension
    re.compile(r"(?<![A-Za-z0-9])(?=([A-Za-z0-9]{1,17})[/._-])"),
    re.compile(r"(?<![A-Za-z0-9])(?=([A-Za-z0-9]{1,17}[_-][A-Za-z0-9]{1,17})[/._-])"),
]
PHASE_WORDS = ("trial", "dev", "development", "val", "valid", "validation", "test", "eval", "evaluation")
TRAINING_WORDS = {"train", "training"}
GENERIC_WORDS = {"track", "task", "subtask", "gold", "golds", "labels", "data", LANGUAGE_PLACEHOLDER}
FINAL_PHASES = ("test", "eval", "evaluation")
DEFAULT_PHASE = "evaluation"
TYPE_SAMPLE_SIZE = 3  # the golds of a track that vote on its task type


@dataclass
class DetectedTrack:
    slug: str
    golds: dict[str, str]  # the path pattern of each phase
    languages: dict[str, list[str]]  # by phase


def propose_definition(source: SourceFiles) -> dict[str, Any]:
    """Return `phases` and `tracks` as in tallyboard.yaml, and the `ignored` paths. A named final phase is blind."""
    if not (tracks := detect_tracks(source.entries)):
        raise UserError("No gold file is named after a language. Use paths such as track_a/de.csv or dev/de/gold.txt.")
    slugs = [slug for slug in PHASE_WORDS if any(slug in track.golds for track in tracks)]
    blind_slugs = () if slugs == [DEFAULT_PHASE] else FINAL_PHASES
    return {
        "phases": [{"slug": slug, "results": "blind" if slug in blind_slugs else "public"} for slug in slugs],
        "tracks": [build_section(track, source) for track in tracks],
        "ignored": sorted(source.entries.keys() - {path for track in tracks for path in list_gold_paths(track)}),
    }


def list_gold_paths(track: DetectedTrack) -> list[str]:
    return [
        track.golds[phase].replace(LANGUAGE_PLACEHOLDER, code)
        for phase in track.golds
        for code in track.languages[phase]
    ]


def build_section(track: DetectedTrack, source: SourceFiles) -> dict[str, Any]:
    """Return the track's entry in tallyboard.yaml."""
    paths, type_counts = list_gold_paths(track), Counter[str]()
    for path in paths[:TYPE_SAMPLE_SIZE]:
        with suppress(InvalidFile):  # the import reports it
            type_counts[detect_task(source.read_bytes(path), settings.FILE_LIMITS).type] += 1
    languages = sorted({code for codes in track.languages.values() for code in codes})
    absent = {code: [phase for phase, codes in track.languages.items() if code not in codes] for code in languages}
    return {
        "slug": track.slug,
        "title": build_default_title(track.slug),
        "type": max(type_counts, key=type_counts.__getitem__, default=Task().type),
        "file": f"track_{track.slug}/pred_{LANGUAGE_PLACEHOLDER}{posixpath.splitext(paths[0])[1]}",
        "languages": languages,
        "phases": {phase: {"gold": pattern} for phase, pattern in track.golds.items()},
        "overrides": {code: {"phases": dict.fromkeys(phases)} for code, phases in absent.items() if phases},
    }


def detect_tracks(paths: Iterable[str]) -> list[DetectedTrack]:
    """Patterns that differ only in a word such as dev or test are phases of one track."""
    gold_paths = [path for path in paths if not (is_auxiliary_file(path) or TRAINING_WORDS & {*split_words(path)})]
    tracks: dict[tuple[str, ...], DetectedTrack] = {}
    for pattern, languages in sorted(find_patterns(gold_paths).items()):
        words = split_words(pattern)
        phase = next((word for word in reversed(words) if word in PHASE_WORDS), DEFAULT_PHASE)
        key = tuple(word for word in words if word != phase)
        while key in tracks and phase in tracks[key].golds:  # the patterns differ only in case or punctuation
            key = (*key, LANGUAGE_PLACEHOLDER)
        track = tracks.setdefault(key, DetectedTrack("", {}, {}))
        track.golds[phase], track.languages[phase] = pattern, languages
    ignored_words = GENERIC_WORDS | {word for key in tracks for word in key if all(word in other for other in tracks)}
    for key, track in tracks.items():
        name = " ".join(word for word in key if word not in ignored_words)[:12]
        track.slug = build_unique_slug(name, "main", [other.slug for other in tracks.values()])
    return list(tracks.values())


def split_words(path: str) -> list[str]:
    return WORD.findall(path.casefold())


def find_patterns(paths: list[str]) -> dict[str, list[str]]:
    """Map path patterns to their languages. Each path gets the pattern that matches the most known language codes."""
    candidates: dict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        for pattern, language in iter_patterns(path):
            candidates[pattern][path] = language

    def rank_pattern(pattern: str) -> tuple[int, int, int, int]:
        codes = candidates[pattern].values()
        known_count = sum(get_language_name(code) != code for code in codes)
        return known_count, len(codes), pattern.rpartition("/")[2].count(LANGUAGE_PLACEHOLDER), len(pattern)

    ranks = {pattern: rank_pattern(pattern) for pattern in candidates}
    remaining_paths, patterns = set(paths), {}
    for pattern in sorted(ranks, key=ranks.__getitem__, reverse=True):
        matches = {path: code for path, code in candidates[pattern].items() if path in remaining_paths}
        if len(matches) > 1 or any(get_language_name(code) != code for code in matches.values()):
            patterns[pattern] = sorted(matches.values())
            remaining_paths -= matches.keys()
    return patterns


def iter_patterns(path: str) -> Iterator[tuple[str, str]]:
    for code in dict.fromkeys(code for regex in LANGUAGE_CANDIDATES for code in regex.findall(path)):
        if not {*split_words(code)} & {*PHASE_WORDS, *GENERIC_WORDS}:
            yield build_language_regex(code).sub(LANGUAGE_PLACEHOLDER, path), code
