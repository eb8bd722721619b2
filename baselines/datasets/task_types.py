"""A template for each task type, with generated data in the type's usual file format."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from baselines.datasets.competition_folder import build_subtask_phases, write_competition
from baselines.datasets.generated import WORDS, generate_post
from scoring.errors import UserError
from scoring.task import Task
from scoring.task_types import create_task_type

TOPICS = ("sports", "music", "travel", "food")
SPLIT_SIZES = {"trial": 100, "test": 200}


class Item(NamedTuple):
    """An item's lines in each file, without the last line break."""

    input: str
    gold: str
    prediction: str = ""  # a correct one, if its form is not the gold's


def generate_words(rng: random.Random) -> list[str]:
    return rng.sample(WORDS, rng.randint(6, 14))


def generate_classification(item_id: str, rng: random.Random) -> Item:
    index = rng.randrange(len(TOPICS))
    return Item(f"{item_id}\t{generate_post(index, rng)}", f"{item_id}\t{TOPICS[index]}")


def generate_ranking(item_id: str, rng: random.Random) -> Item:
    item = generate_classification(item_id, rng)
    return item._replace(prediction=",".join([item.gold, *(topic for topic in TOPICS if topic not in item.gold)]))


def generate_multilabel(item_id: str, rng: random.Random) -> Item:
    indices = sorted(rng.sample(range(len(TOPICS)), rng.randint(1, 3)))
    text, labels = " ".join(generate_post(index, rng) for index in indices), ",".join(TOPICS[i] for i in indices)
    return Item(f"{item_id}\t{text}", f"{item_id}\t{labels}")


def generate_regression(item_id: str, rng: random.Random) -> Item:
    text = " ".join(generate_words(rng))
    return Item(f"{item_id}\t{text}", f"{item_id}\t{len(text) / 100 + rng.uniform(0, 0.2):.3f}")


def generate_sequence(item_id: str, rng: random.Random) -> Item:
    words, entity_type = generate_words(rng), rng.choice(("PER", "LOC", "ORG"))
    start, tags = rng.randrange(len(words) - 1), ["O"] * len(words)
    for index in range(start, start + rng.randint(1, 2)):
        words[index], tags[index] = words[index].title(), f"{'I' if index > start else 'B'}-{entity_type}"
    return Item("\n".join([*words, ""]), "".join(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True)))


def generate_span(item_id: str, rng: random.Random) -> Item:
    words = generate_words(rng)
    word = rng.choice(words)
    text = " ".join(other.upper() if other == word else other for other in words)
    start = text.index(word.upper())
    return Item(f"{item_id}\t{text}", json.dumps({"id": item_id, "spans": [[start, start + len(word)]]}))


def generate_generation(item_id: str, rng: random.Random) -> Item:
    words = generate_words(rng)
    return Item(" ".join(words), " ".join(word[::-1] for word in words).capitalize() + ".")


def generate_retrieval(item_id: str, rng: random.Random) -> Item:
    words = generate_words(rng)[:3]
    qrels = (f"{item_id} 0 doc-{word} {2 - index}" for index, word in enumerate(words))
    run = (f"{item_id} Q0 doc-{word} {rank} {1 / rank:.2f} example" for rank, word in enumerate(words, 1))
    return Item(f"{item_id}\t{' '.join(words)}", "\n".join(qrels), "\n".join(run))


def generate_qa(item_id: str, rng: random.Random) -> Item:
    words = generate_words(rng)
    index = rng.randrange(len(words) - 2)
    answer = " ".join(words[index + 1 : index + 3])
    gold, prediction = {"id": item_id, "answers": [answer]}, {"id": item_id, "answer": answer}
    return Item(f"{item_id}\t{' '.join(words)}. What follows {words[index]}?", json.dumps(gold), json.dumps(prediction))


def generate_probability(item_id: str, rng: random.Random) -> Item:
    label = rng.randrange(2)
    probability = label * 0.6 + rng.uniform(0.01, 0.39)
    return Item(f"{item_id}\t{generate_post(label, rng)}", f"{item_id}\t{label}", f"{item_id}\t{probability:.3f}")


# task type: (item generator, the overview's description of the task)
GENERATORS: dict[str, tuple[Callable[[str, random.Random], Item], str]] = {
    "classification": (generate_classification, "Predict the topic of each text."),
    "ranking": (generate_ranking, "Rank the topics for each text, the most likely first."),
    "multilabel": (generate_multilabel, "Predict all topics of each text."),
    "regression": (generate_regression, "Predict the score of each text."),
    "sequence": (generate_sequence, "Tag the names of people, places and organizations, in the BIO scheme."),
    "span": (generate_span, "Mark the emphasized word in each text."),
    "generation": (generate_generation, "Translate each line."),
    "retrieval": (generate_retrieval, "Rank the documents for each query. The document about WORD is `doc-WORD`."),
    "qa": (generate_qa, "Answer the question about each text."),
    "probability": (generate_probability, "Predict the probability that each text is of class 1."),
}


def generate_items(task_type: str, split: str) -> list[Item]:
    rng, generate_item = random.Random(f"{task_type} {split}"), GENERATORS[task_type][0]
    items = (generate_item(f"{split}-{number}", rng) for number in range(1, SPLIT_SIZES[split] + 1))
    return [item._replace(prediction=item.prediction or item.gold) for item in items]


def write_competition_folder(task_type: str, output_directory: Path, data_directory: Path | None) -> None:
    if data_directory:
        raise UserError(f"The template {task_type} has only generated data. Write it, and then replace its files.")
    files = {
        f"{split}.{name}.txt": "".join(f"{text}\n" for text in texts).encode()
        for split in SPLIT_SIZES
        for name, texts in zip(Item._fields, zip(*generate_items(task_type, split), strict=True), strict=True)
        if (split, name) != ("test", "prediction")
    }
    phases = build_subtask_phases(
        trial_gold="trial.gold.txt",
        trial_downloads=[name for name in files if name.startswith("trial")],
        test_gold="test.gold.txt",
        test_input="test.input.txt",
    )
    scorer = create_task_type(Task(task_type))
    overview = [
        GENERATORS[task_type][1],
        f"{scorer.submission_hint} `trial.prediction.txt` is a correct submission for `trial.input.txt`.".strip(),
        f"Teams are ranked by {scorer.get_metric().title}.",
    ]
    metrics = [metric.key for metric in scorer.metrics]
    write_competition(
        output_directory,
        slug=task_type,
        title=scorer.title.partition(":")[0],
        overview=overview,
        generated=True,
        files=files,
        subtasks=[{"slug": "main", "type": task_type, "metrics": metrics, "phases": phases}],
    )
