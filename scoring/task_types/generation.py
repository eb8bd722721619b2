"""A generated text for each segment, scored against one or more references."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from scoring.lazy_imports import LazyModule
from scoring.metrics import BuiltInMetric, ItemStatistics
from scoring.readers import generation as reader
from scoring.readers.table import Table, matches_majority, sample_cells
from scoring.task import Metric
from scoring.task_types.base import Confidence, GoldReader, GoldSchema, Options, ReportSection, Values
from scoring.task_types.records import (
    DETECTION_BYTES,
    ParsedFile,
    TextTaskType,
    build_metric,
    format_json_sample,
    has_most_values,
)

if TYPE_CHECKING:
    from scoring.metrics import generation as core
else:
    core = LazyModule("scoring.metrics.generation")

_MIN_DISTINCTIVE_LENGTH = 15  # characters; a shorter segment also occurs in unrelated texts
_REFERENCE_NAME = re.compile(rb"\b(references?|translation|summary|caption)\b")
# Four words in a row, or eight characters of a script without spaces: Thai to Khmer, kana and Han.
_PHRASE = re.compile(r"([^\W\d_][^\s,;|]* ){3}[^\W\d_]|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{8}")
_DELIMITED_FIELD = re.compile(r'^"?[^\s,;|]{1,40}[,;|]\S|[,;|] ?[\w"-]{1,40}$|\t|__label__')


@dataclass(frozen=True)
class GenerationOptions(Options):
    tokenize: Literal["", "13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab"] = field(
        default="",
        metadata={"title": "BLEU's tokenizer", "description": "Automatic: from the language, or else from the script."},
    )
    lowercase: bool = field(default=False, metadata={"title": "Ignore case"})
    language: str = field(default="", metadata={"title": "Language of the references", "description": "Such as zh."})


class Generation(TextTaskType):
    title = "Generation: a text for each segment"
    metrics = (build_metric(core, "bleu", "BLEU"), build_metric(core, "chrf", "chrF"))
    optional_metrics = (
        build_metric(core, "chrf_pp", "chrF++"),
        build_metric(core, "rouge_1", "ROUGE-1"),
        build_metric(core, "rouge_2", "ROUGE-2"),
        build_metric(core, "rouge_l", "ROUGE-L"),
        build_metric(core, "wer", "WER", lower_is_better=True),
        build_metric(core, "cer", "CER", lower_is_better=True),
        build_metric(core, "exact_match", "Exact match"),
    )
    options_model = GenerationOptions
    reader: ClassVar[Any] = reader
    submission_hint = "Write untokenized text. In a plain text file, every line is one segment, even an empty line."
    has_multifile_gold = True
    can_group_items = False
    bytes_per_character = 60

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        start = content[:DETECTION_BYTES]
        if not content.startswith(b"PK\x03\x04"):  # a zip of references, or a workbook
            lines = [line.strip() for line in start.decode(errors="replace").split("\n") if line.strip()]
            is_table = sum(bool(_DELIMITED_FIELD.search(line)) for line in lines) > 0.8 * len(lines)
            if is_table or start.lstrip().startswith((b"{", b"[")):
                if not _REFERENCE_NAME.search(start.partition(b"\n")[0]) or read_as("classification"):
                    return Confidence.NONE
            elif not _is_prose(lines):
                return Confidence.NONE
        gold = read_as("generation")
        is_prose = gold and _is_prose([references[0] for references in gold.values.list_values()])
        return Confidence.CERTAIN if is_prose else Confidence.NONE

    def validate_gold(self, gold: Values) -> None:
        if any(metric.key == "bleu" for metric in self.selected_metrics):
            core.validate_tokenizer(gold.file.values, self.options.tokenize, self.options.language)

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        texts = [f"Your text for segment {number}." for number in range(1, schema.item_count + 1)]
        return format_json_sample(schema, "text", texts) if schema.ids else "\n".join([*texts, ""]).encode()

    def has_unaligned_copy(self, table: Table, schema: GoldSchema, gold: Values) -> bool:
        """Shuffled references, or references among training data."""
        segments = {tuple(map(str.strip, references)) for references in gold.list_values()}
        return has_most_values(table, [texts for texts in segments if len(texts[0]) >= _MIN_DISTINCTIVE_LENGTH])

    def _prepare_gold(self, gold: ParsedFile, key: str) -> Any:
        return gold.compute_once(key, lambda: core.prepare_gold(gold.values, [key], **vars(self.options)))

    def compute_file_statistics(self, gold: ParsedFile, predictions: ParsedFile, names: list[str]) -> ItemStatistics:
        prepared = (self._prepare_gold(gold, key) for key in names if key != "item_count")
        parts = (core.compute_item_statistics(metric_gold, predictions.values) for metric_gold in prepared)
        return {name: values for part in parts for name, values in part.items()}

    def build_signature(self, gold: Values, metrics: Sequence[BuiltInMetric]) -> str:
        keys = (metric.key for metric in metrics)
        return " ".join(f"{key}|{core.build_signature(self._prepare_gold(gold.file, key), key)}" for key in keys)

    def build_report_sections(self, gold: Values, predictions: Values) -> list[ReportSection]:
        bins, edges = self._prepare_gold(gold.file, self.get_metric().key).length_bins[gold.rows], core.LENGTH_BIN_EDGES
        names = [
            *(f"{low} to {high - 1}" for low, high in zip((0, *edges), edges, strict=False)),
            f"{edges[-1]} or more",
        ]
        rows = self.score_groups(gold, predictions, {name: bins == index for index, name in enumerate(names)})
        columns = [("length", "Length", ""), ("segments", "Segments", ","), *self.list_metric_columns()]
        note = "The length of the first reference in words, or in characters for scripts without spaces."
        return [ReportSection("segment-lengths", "Scores by segment length", note, columns, rows)]


def _is_prose(texts: list[str]) -> bool:
    """Labels of several words repeat, and lists of labels have a small vocabulary."""
    sample = sample_cells(texts)
    vocabulary = {word for text in sample for word in text.split()}
    is_varied = 2 * len(set(texts)) > len(texts) and len(vocabulary) >= 0.9 * len(sample)
    return is_varied and matches_majority(_PHRASE.search, sample)
