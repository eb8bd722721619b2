"""Helpers that write a competition folder, shared by the templates and the data set builder."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from scoring.errors import UserError

GENERATED_NOTICE = "> **All data here is generated.** It shows how the task works, and its scores mean nothing.\n\n"
DEFAULT_TERMS = """\
By taking part, you agree to the following.

1. You belong to one team, and your team uses no other accounts to get more attempts.
2. You do not label the test data by hand, or look up its answers.
3. You use the data for research only, and respect the terms of its source.
4. The organizers may publish your team's name, scores and predictions.
"""
BLIND_PHASE_RULES = {"results": "blind", "counts": "last", "limit": {"total": 10, "daily": 3}}


def require_empty_directory(output_directory: Path) -> None:
    if output_directory.exists() and any(output_directory.iterdir()):
        raise UserError(f"{output_directory} is not empty. Name a new folder.")


def find_file(data_directory: Path, pattern: str) -> Path:
    """The only file below `data_directory` whose name matches `pattern`."""
    paths = sorted(path for path in data_directory.rglob(pattern) if path.is_file())
    if len(paths) != 1:
        raise UserError(f"Expected one file named like {pattern} in {data_directory}, and found {len(paths)}.")
    return paths[0]


def get_date_from_today(days: int) -> datetime:
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=days)


def build_date_range(first_day: int, days: int) -> dict[str, str]:
    closes = get_date_from_today(first_day + days) - timedelta(seconds=1)
    return {"opens": get_date_from_today(first_day).isoformat(), "closes": closes.isoformat()}


def build_subtask_phases(
    *, trial_gold: str, trial_downloads: Sequence[str], test_gold: str, test_input: str
) -> dict[str, dict[str, Any]]:
    """A subtask's files for each phase of the default schedule. The test gold is never a download."""
    return {
        "trial": {"gold": trial_gold, "downloads": list(trial_downloads)},
        "test": {"gold": test_gold, "downloads": [test_input]},
        "post-evaluation": {"gold": test_gold, "downloads": [test_input]},
    }


def build_default_schedule(trial_days: int = 28) -> list[dict[str, Any]]:
    """A trial of `trial_days` from today (omitted if 0), a 14-day blind phase, and an open-ended last phase."""
    trial = [{"slug": "trial", **build_date_range(0, trial_days)}] if trial_days else []
    post_evaluation = {"slug": "post-evaluation", "opens": get_date_from_today(trial_days + 14).isoformat()}
    return [
        *trial,
        {"slug": "test", "title": "Evaluation", **build_date_range(trial_days, 14), **BLIND_PHASE_RULES},
        post_evaluation,
    ]


def write_competition(
    output_directory: Path,
    *,
    overview: Sequence[str],
    generated: bool = False,
    files: Mapping[str, bytes] | None = None,
    **definition: Any,
) -> None:
    """Write the `files`, an overview of the given paragraphs, terms, and a `tallyboard.yaml` with the other keys."""
    subtasks = definition.pop("subtasks")
    phases = definition.pop("phases", None) or build_default_schedule()
    pages = {"pages": {"Overview": "overview.md"}, "terms": "terms.md"}
    document = {"format": 1, **definition, **pages, "phases": phases, "subtasks": subtasks}
    texts = {
        "overview.md": GENERATED_NOTICE * generated + "\n\n".join(filter(None, overview)).strip() + "\n",
        "terms.md": DEFAULT_TERMS,
        "tallyboard.yaml": yaml.safe_dump(document, sort_keys=False, allow_unicode=True),
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, content in {**(files or {}), **{name: text.encode() for name, text in texts.items()}}.items():
        (output_directory / name).write_bytes(content)
