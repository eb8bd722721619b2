"""Templates that write a competition folder. They need no site and load no Django."""

from pathlib import Path
from pkgutil import resolve_name

from scoring.errors import UserError
from scoring.task import TASK_TYPES
from scoring.task_types import get_task_type

# name: (description, dotted path of the function that writes the competition folder)
TEMPLATES = {
    "semeval2018-task2": (
        "Emoji prediction in English and Spanish",
        "baselines.datasets.semeval:write_competition_folder",
    ),
    "itamoji": ("Rank 25 emojis for an Italian tweet", "baselines.datasets.itamoji:write_competition_folder"),
    "emoji-descriptions": (
        "Does this phrase describe this emoji?",
        "baselines.datasets.emoji_descriptions:write_competition_folder",
    ),
    "emoji-sentiment": (
        "Build a sentiment lexicon of emojis",
        "baselines.datasets.emoji_sentiment:write_competition_folder",
    ),
    "emoint": (
        "Emotion intensity for anger, fear, joy and sadness",
        "baselines.datasets.emoint:write_competition_folder",
    ),
} | {key: (get_task_type(key).title, "baselines.datasets.task_types:write_competition_folder") for key in TASK_TYPES}


def write_template(name: str, output_directory: Path, data_directory: Path | None) -> None:
    """Without `data_directory`, the competition gets generated sample data."""
    if name not in TEMPLATES:
        raise UserError(f"There is no template called {name}. Choose from: {', '.join(TEMPLATES)}.")
    from baselines.datasets.competition_folder import require_empty_directory  # listing must not import YAML

    require_empty_directory(output_directory)
    task_type = [name] if name in TASK_TYPES else []
    resolve_name(TEMPLATES[name][1])(*task_type, output_directory, data_directory)
