"""Scans downloads for golds and stores the findings, so that the web process never reads the files."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from competition.gold.documents import parse_document
from competition.gold.fingerprints import compute_file_fingerprint, get_organizer_limits
from competition.gold.nested_archives import iter_nested_files
from competition.gold.scanner import Scanner
from competition.models import Competition, Download, ScoringVersion, StoredFile, Subtask
from competition.permissions.gold_visibility import UNOPENED, UNPARSED
from scoring import Task, read_gold
from scoring.audit.texts import read_texts
from scoring.errors import InvalidFile
from scoring.leakage.gold_search import GoldMatcher
from scoring.messages import quote_text
from scoring.task import MEGABYTE

PARTIAL_GOLD_LABEL = "much of the gold"
MAX_SEARCH_ERRORS = 3  # an archive may hold thousands of binary files


class GoldSource(NamedTuple):
    """The inputs from which a `GoldMatcher` is built."""

    gold: StoredFile
    task: Task
    test_text: StoredFile | None
    fingerprint: str


def get_gold_source(scoring: ScoringVersion) -> GoldSource:
    return GoldSource(scoring.gold, scoring.task, scoring.phase.test_text, scoring.fingerprint)


def list_gold_sources(subtask: Subtask) -> set[GoldSource]:
    """Include phases that are not secret, since they may become blind.

    Near copies are searched only within a subtask, to keep the time linear in the number of subtasks.
    """
    versions = ScoringVersion.objects.filter(phase__subtask=subtask, program=None).exclude(fingerprint="")
    return set(map(get_gold_source, versions.select_related("gold", "phase__test_text")))


@contextmanager
def scan_downloads_and_lock(
    competition: Competition,
    tasks: Collection[Task] = (),
    sources: Collection[GoldSource] = (),
    within: Subtask | None = None,
) -> Iterator[None]:
    """Scan the downloads, then yield in a transaction that holds the competition's lock and stores the findings.

    All downloads are scanned for golds of `tasks`, and those of the subtask `within` for near copies of `sources`.
    """
    downloads = Download.objects.filter(phase__subtask__competition=competition).select_related("file")
    subtask_downloads = downloads.filter(phase__subtask=within) if within and sources else downloads.none()
    if not tasks:
        downloads = subtask_downloads
    findings: dict[int, list[str]] = {}
    scan_cached = cache(lambda file, is_in_subtask: scan_download(file, tasks, sources if is_in_subtask else ()))
    while True:
        for download in downloads.exclude(pk__in=findings):
            findings[download.pk] = scan_cached(download.file, subtask_downloads.filter(pk=download.pk).exists())
        with transaction.atomic():
            competition.lock()
            if downloads.exclude(pk__in=findings).exists():
                continue
            for download in downloads.all():
                download.fingerprints = sorted({*download.fingerprints, *findings[download.pk]})
                download.save(update_fields=["fingerprints"])
            yield
            return


def scan_download(file: StoredFile, tasks: Collection[Task], sources: Collection[GoldSource]) -> list[str]:
    """Return the fingerprints of each part of `file` that parses as a gold of `tasks`, and findings on `sources`."""
    limits = get_organizer_limits()
    if file.size > limits.unpacked_bytes:
        return [f"{UNOPENED}It is larger than {limits.unpacked_bytes / MEGABYTE:g} MB."]
    scanner = Scanner(tasks, {build_gold_matcher(source): source.fingerprint for source in sources}, limits)
    findings, errors = set(), []
    try:
        for name, content in iter_nested_files(file.name, file.read(), limits, with_checkpoints=True):
            findings.add(compute_file_fingerprint(content))
            try:
                scanner.scan_document(parse_document(name, content, limits))
            except InvalidFile as error:
                errors.append(UNPARSED + (str(error) if name == file.name else f"{quote_text(name)}: {error}"))
    except InvalidFile as error:
        findings.add(f"{UNOPENED}{error}")
    # A message may quote the file, and PostgreSQL stores no NUL.
    findings |= {error.replace("\0", "") for error in errors[:MAX_SEARCH_ERRORS]}
    return sorted(findings | scanner.get_findings())


def build_gold_matcher(source: GoldSource) -> GoldMatcher:
    gold = read_gold(source.gold.read(), source.task, limits=settings.FILE_LIMITS, allow_ambiguous=True)
    with suppress(InvalidFile):
        texts = read_texts(source.test_text.read(), gold, settings.FILE_LIMITS) if source.test_text else []
        if len(texts) == gold.items:
            return GoldMatcher(gold, texts)
    return GoldMatcher(gold)
