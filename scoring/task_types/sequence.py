"""A tag for each token. An item is a sentence, and its value is the list of its tags."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import TYPE_CHECKING, Any

from scoring.errors import InvalidFile, UserError
from scoring.lazy_imports import LazyModule
from scoring.metrics import Array, BuiltInMetric, ItemStatistics
from scoring.readers import sequence as reader
from scoring.readers.span import Span
from scoring.readers.table import Table
from scoring.task import Limits, Metric
from scoring.task_types.base import (
    MIN_COPIED_VALUES,
    Confidence,
    GoldReader,
    GoldSchema,
    Options,
    ParsedGold,
    ParsedPredictions,
    Values,
)
from scoring.task_types.entities import MATCH_STATISTICS, EntityTaskType
from scoring.task_types.records import (
    DETECTION_BYTES,
    ItemView,
    ParsedFile,
    build_context,
    build_metric,
    format_json_sample,
    has_most_values,
)
from scoring.task_types.tables import list_sample_ids

if TYPE_CHECKING:
    from scoring.metrics import sequence as core
else:
    core = LazyModule("scoring.metrics.sequence")

_ENTITY_TAG = re.compile(rb"""(?m)(^|[\s"',])[BIESLU][-_]\w""")
_TAG_COLUMN_NAME = re.compile(rb"\b(ner_tags|pos_tags|upos)\b")
_MIN_DISTINCTIVE_LENGTH = 8  # the tags of a shorter sentence occur in training data by chance
_PART_COUNT = 4  # a quarter of the tokens counts as a leak
_MIN_MEAN_SENTENCE_LENGTH = 3  # for detecting plain tags


@dataclass(frozen=True)
class SequenceOptions(Options):
    strict: bool = field(
        default=False,
        metadata={"title": "Strict tags", "description": "If no, an I- tag after O opens an entity, as in conlleval."},
    )


class SequenceLabeling(EntityTaskType):
    title = "Sequence labeling: a tag for each token"
    metrics = (
        build_metric(core, "entity_f1", "Entity F1", MATCH_STATISTICS),
        build_metric(core, "entity_precision", "Entity precision", MATCH_STATISTICS),
        build_metric(core, "entity_recall", "Entity recall", MATCH_STATISTICS),
        build_metric(core, "entity_macro_f1", "Entity macro F1", MATCH_STATISTICS),
        build_metric(core, "token_accuracy", "Token accuracy", ("correct_tokens", "token_count")),
    )
    options_model = SequenceOptions
    submission_hint = "Write a tag for each token: CoNLL columns with the tag last, or a list for each sentence."

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        start = content[:DETECTION_BYTES].replace(b"\r", b"").strip()
        has_entity_tags, has_tag_column = _ENTITY_TAG.search(start), _TAG_COLUMN_NAME.search(start.partition(b"\n")[0])
        if not ((has_entity_tags or has_tag_column or b"\n\n" in start) and (gold := read_as("sequence"))):
            return Confidence.NONE
        layout, sentences = gold.schema.layout, gold.values.list_values()
        mean_length = sum(layout.token_counts) / len(sentences)
        if layout.has_prefixes and has_entity_tags:
            is_sequence = mean_length > 1 and "O" in chain.from_iterable(sentences)
        else:
            has_sentences = layout.column_count > 1 and len(sentences) > 2 and mean_length >= _MIN_MEAN_SENTENCE_LENGTH
            is_sequence = bool(has_tag_column) or (has_sentences and not read_as("classification"))
        return Confidence.CERTAIN if is_sequence else Confidence.NONE

    def read_gold(self, content: bytes, limits: Limits, notes: list[str]) -> ParsedGold:
        return self.build_gold(*reader.read_gold(content, build_context(self.task, notes), limits))

    def validate_gold(self, gold: Values) -> None:
        if self.options.strict:
            try:
                self._prepare_gold(gold.file)
            except UserError as error:
                raise InvalidFile(str(error), "invalid tag") from error

    def read_predictions(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str]
    ) -> ParsedPredictions:
        context = build_context(self.task, notes, schema)
        return self.build_predictions(reader.read_predictions(content, schema.layout, context, limits), schema)

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        """Every tag is O, because the other tags are known only from the gold."""
        token_counts = schema.layout.token_counts
        if schema.id_index:
            token_counts = [token_counts[schema.id_index.index_by_id[item_id]] for item_id in list_sample_ids(schema)]
        elif schema.layout.column_count:
            line = b"O\n" if self.task.value_column or schema.layout.tag_index >= 0 else b"token\tO\n"
            return b"\n".join(line * count for count in token_counts)
        return format_json_sample(schema, "tags", (["O"] * count for count in token_counts))

    def format_items(self, gold: Values) -> list[str]:
        return list(map(" ".join, gold.list_values()))

    def has_unaligned_copy(self, table: Table, schema: GoldSchema, gold: Values) -> bool:
        """Reordered sentences, or a row for each token, ending with its tag, for a consecutive part of the gold."""
        sentences = (tags for tags in gold.list_values() if len(tags) >= _MIN_DISTINCTIVE_LENGTH and len(set(tags)) > 2)
        if has_most_values(table, {(" ".join(tags),) for tags in sentences}):
            return True
        tags = list(chain.from_iterable(gold.list_values()))
        size = len(tags) // _PART_COUNT + 1
        if len(table) < size:
            return False
        parts = filter(None, [tags, *(tags[start : start + size] for start in range(0, len(tags), size))])
        texts = [" ".join(part) for part in parts if len(part) - max(Counter(part).values()) >= MIN_COPIED_VALUES]
        # Comments, multiword ranges and document markers are not tokens.
        tag_set, is_token = set(tags), [not cell.startswith("-DOCSTART-") for cell in table.columns[0]]
        for column in table.columns:
            fields = chain.from_iterable(cell.replace(",", " ").split()[-1:] for cell in compress(column, is_token))
            column_text = " ".join(tag for tag in fields if tag in tag_set)
            if any(text in column_text for text in texts):
                return True
        return False

    def _prepare_gold(self, gold: ParsedFile) -> Any:
        options = {"has_prefixes": gold.layout.has_prefixes, "strict": self.options.strict}
        return gold.compute_once("prepared", lambda: core.prepare_gold(gold.values, **options))

    def compute_file_statistics(self, gold: ParsedFile, predictions: ParsedFile, names: list[str]) -> ItemStatistics:
        return core.compute_item_statistics(self._prepare_gold(gold), predictions.values)

    def list_entity_types(self, gold: ItemView, predictions: ItemView) -> list[str]:
        return core.list_labels(self._prepare_gold(gold.file), predictions.file.values)

    def read_item_texts(self, content: bytes, limits: Limits) -> list[str]:
        sentences = reader.read_tokens(content, build_context(self.task, []), limits)
        return [" ".join(re.sub(r"\s", "_", token) for token in tokens) for tokens in sentences]

    def locate_spans(self, gold: Values, values: Values, texts: list[str]) -> list[list[Span] | None]:
        prepared = self._prepare_gold(gold.file)

        def locate_entities(tags: list[str], text: str) -> list[Span] | None:
            tokens = list(re.finditer(r"\S+", text))
            if len(tokens) != len(tags):
                return None
            entities = core.list_entities(prepared, tags)
            return [(tokens[start].start(), tokens[end - 1].end(), label) for start, end, label in entities]

        return list(map(locate_entities, values.list_values(), texts, strict=True))

    def compute_item_errors(self, gold: Values, predictions: Values) -> Array:
        counts = self.select_statistics(gold, predictions, ("correct_tokens", "token_count"))
        return (counts["token_count"] - counts["correct_tokens"])[:, 0]

    def build_signature(self, gold: Values, metrics: Sequence[BuiltInMetric]) -> str:
        return core.build_signature(self._prepare_gold(gold.file))
