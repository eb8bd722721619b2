"""The base converter for both bundle formats: resolves file references and reports changes in behaviour."""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import nh3
from django.conf import settings

from competition.bundles.parsing import BundleSection, list_ignored_keys
from competition.core.safe_yaml import load_yaml
from competition.core.text import make_unique_name
from competition.core.validation import validate_model
from competition.core.zips import build_zip
from competition.definitions.images import find_image, is_valid_image, replace_image_references
from competition.definitions.source import SourceFiles, build_missing_file_error, open_zip
from competition.evaluation.code_detection import METADATA_NAMES
from competition.gold.fingerprints import get_organizer_limits, is_archive
from competition.schema import ProgramMetadata
from scoring.errors import InvalidFile, UserError

type Fields = dict[str, Any]  # a fragment of a `Definition`
UUID_PATTERN = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
SAMPLE_RESULTS_PATTERN = re.compile(r"(result|prediction)s?[ _-]?submission|submission[ _-]?result", re.IGNORECASE)
PYTHON_2_PATTERN = re.compile(rb"^\s*print +[\"'\w]", re.MULTILINE)
GOLD_PATH_PATTERN = re.compile(r"\$hidden|/app/input/ref")
GOLD_EXPOSURE_MESSAGE = "needs the gold beside the team's code, which could read it"
REMOTE_FILE_MESSAGE = (
    "is stored on the original server. Download it there, put it in the bundle, and name it by its path."
)


class BundleConverter:
    """Generated files are added to `source`, under `.converted/`."""

    def __init__(self, source: SourceFiles, format: str, bundle: BundleSection) -> None:
        self.source = source
        self.report = ImportReport(format, ignored=list(list_ignored_keys(bundle)))
        self.has_sample_results = any(map(SAMPLE_RESULTS_PATTERN.search, source.entries))
        self.add_note("Limits and board rows belong to teams, not to users. Equal primary scores share a rank.")

    def add_note(self, message: str) -> None:
        """Report a difference from the original platform's behaviour."""
        if message not in self.report.changed:
            self.report.changed.append(message)

    def add_file(self, name: str, content: bytes) -> str:
        path = f".converted/{hashlib.sha256(content).hexdigest()}/{posixpath.basename(name)}"
        self.source.entries[path] = content
        return path

    def resolve_reference(self, reference: str) -> str:
        """Return the path for `reference`. In an unpacked bundle, a reference to a zip resolves to a directory."""
        for name in (reference, reference.removesuffix(".zip")):
            if name in self.source or self.source.get_subdirectory(name).entries:
                return name
        if UUID_PATTERN.fullmatch(reference):
            raise UserError(f"The data set {reference} {REMOTE_FILE_MESSAGE}")
        raise build_missing_file_error(reference)

    def open_reference(self, reference: str) -> SourceFiles:
        name = self.resolve_reference(reference)
        if name not in self.source:
            return self.source.get_subdirectory(name)
        try:
            content = self.source.read_bytes(name)
            is_zip = is_archive(name, content, get_organizer_limits())
            return open_zip(content) if is_zip else SourceFiles({posixpath.basename(name): content})
        except InvalidFile as error:
            raise UserError(f"{name}: {error}") from error

    def add_zip(self, reference: str, files: SourceFiles) -> str:
        return self.add_file(posixpath.normpath(reference).removesuffix(".zip") + ".zip", build_zip(files.read_all()))

    def resolve_downloads(self, *references: str | None) -> list[str]:
        return list(dict.fromkeys(self.resolve_reference(reference) for reference in references if reference))

    def resolve_logo(self, name: str | None) -> str | None:
        if name and name not in self.source:
            self.report.ignored.append(f"image: the bundle has no file {name}")
            return None
        if name and not is_valid_image(name, self.source.read_bytes(name)):
            self.report.ignored.append(f"image: {name} is not a PNG, JPEG, GIF, WebP or SVG image")
            return None
        return name

    def convert_page(self, name: str) -> str:
        """Return the page's path. HTML is escaped for Markdown, where a blank line ends it and indentation is code."""

        def resolve_image(reference: str) -> str:
            if path := find_image(self.source, name, reference):
                return quote(f"/{path}")  # relative to the root, since the converted page is in another directory
            if not reference.startswith("data:"):
                self.add_note(f"The image {reference[:200]} in {name} is not shown: it is not an image in the bundle.")
            return reference

        text = replace_image_references(self.source.read_text(name), resolve_image)
        if not name.lower().endswith((".html", ".htm")):
            return name
        url_schemes = {*nh3.ALLOWED_URL_SCHEMES, "data"}  # `render_markdown` keeps "data" for images only
        html = nh3.clean(text, clean_content_tags={"script", "style", "title"}, url_schemes=url_schemes).strip()
        return self.add_file(name, ("<div>" + re.sub(r"\n(?=[ \t]*\n)", "&#10;", html) + "</div>").encode())

    def convert_pages(self, files: list[tuple[str, str]], descriptions: list[tuple[str, str]]) -> dict[str, str]:
        pages: dict[str, str] = {}
        for title, name in files:
            pages[make_unique_name(title[:90], pages, " ")] = self.convert_page(name)
        if text := "".join(f"### {title}\n\n{text}\n\n" for title, text in descriptions if text):
            pages[make_unique_name("Phases", pages, " ")] = self.add_file("phases.md", text.encode())
            self.add_note("The descriptions of phases and tasks are on a separate page, Phases.")
        return pages

    def accepts_results(self, starting_kits: list[str | None]) -> bool:
        """Neither format declares whether a code task also accepts result files, so look for a sample result."""
        names = (name for kit in starting_kits if kit for name in self.open_reference(kit).entries)
        return self.has_sample_results or any(map(SAMPLE_RESULTS_PATTERN.search, names))

    def open_program(self, reference: str, program: SourceFiles) -> tuple[SourceFiles, list[str]]:
        """Return the files from the directory of the metadata file on, and its commands."""
        if (metadata_path := program.find_shallowest(*METADATA_NAMES)) is None:
            raise UserError(f"The program {reference} has no metadata file, so it has no command.")
        program, name = program.get_subdirectory(posixpath.dirname(metadata_path)), posixpath.basename(metadata_path)
        label = f"{reference}/{name}"
        commands = validate_model(ProgramMetadata, load_yaml(program.read_bytes(name), label), label).command
        return program, [shlex.join(line.split()) if "\\" in line else line for line in commands]

    def find_code_obstacle(self, title: str, ingestion: str | None, input_data: str | None, gold: str | None) -> str:
        """Return why participants' code cannot run here, or an empty string."""
        if not settings.ALLOW_CODE:
            return "the site's operator has not set TALLYBOARD_ALLOW_CODE"
        if ingestion and GOLD_PATH_PATTERN.search(
            " ".join(self.open_program(ingestion, self.open_reference(ingestion))[1])
        ):
            return f"the ingestion program of {title} {GOLD_EXPOSURE_MESSAGE}"
        input_contents, gold_contents = (
            set(self.open_reference(name).read_all().values()) if name else set() for name in (input_data, gold)
        )
        # A bundle that names one data set as both has no answers in it, as when its scorer verifies solutions.
        if gold_contents and gold_contents <= input_contents and gold != input_data:
            return f"the input_data of {title} holds all of its reference data, so it {GOLD_EXPOSURE_MESSAGE}"
        return ""

    def convert_code(
        self,
        protocol: str,
        title: str,
        ingestion: str | None,
        input_data: str | None,
        scorer: Fields,
        downloads: list[str],
    ) -> Fields:
        self.add_note(
            f"{title} runs code without a network, and shows teams no log of a run on its input. "
            "A run that starts uses an attempt, even if it fails."
        )
        input_files = self.open_reference(input_data) if input_data else SourceFiles({})
        fields = {"protocol": protocol, "input": self.add_zip(input_data or "input_data", input_files)}
        if input_data and (path := self.resolve_reference(input_data)) in downloads:
            fields["sample_input"] = path
        if ingestion:
            program, commands = self.open_program(ingestion, self.open_reference(ingestion))
            command = commands[0] if len(commands) == 1 else shlex.join(["sh", "-c", " && ".join(commands)])
            fields |= {"ingestion_program": self.add_zip(ingestion, program), "command": command}
        return fields | {"environment": scorer["environment"], "seconds": scorer["seconds"]}

    def convert_scorer(
        self, reference: str, program: SourceFiles, image: str, input_data: str | None, gold: SourceFiles
    ) -> Fields:
        program, commands = self.open_program(reference, program)
        code = b"\n".join(program.read_bytes(path) for path in program.entries if path.endswith(".py"))
        if image not in settings.SCORER_ENVIRONMENTS:
            self.add_note(
                f"The image {image} is not mapped on this site, so the scorer runs on the site's own Python 3 and "
                "libraries. Upload a sample as an organizer, and check its score."
            )
            if PYTHON_2_PATTERN.search(code):
                self.add_note(
                    f"The scorer is written in Python 2, so it will fail until the operator maps {image} to a "
                    "Python 2 in TALLYBOARD_SCORER_ENVIRONMENTS."
                )
        is_remote = UUID_PATTERN.fullmatch(input_data or "")
        inputs = set(self.open_reference(input_data).read_all().values()) if input_data and not is_remote else ()
        return {
            "program": self.add_zip(reference, program),
            "command": commands,
            "environment": image,
            "run_metadata": b"elapsedTime" in code or b"exitCode" in code,
            "not_secret": [path for path in gold.entries if gold.read_bytes(path) in inputs],
        }

    def report_results_only(self, title: str, obstacle: str) -> None:
        self.add_note(
            f"{title} takes result files only, since {obstacle}. An upload of code is refused and no "
            "ingestion program is run, so check that the downloads hold the input that teams need."
        )

    def can_show_output(self, columns: Iterable[Any]) -> bool:
        if has_hidden_columns := any(column.hidden for column in columns):
            self.add_note("Teams see neither the scorer's log nor its report, since these could hold a hidden column.")
        return not has_hidden_columns

    def report_unused_input(self, title: str) -> None:
        self.add_note(f"The input_data of {title} is left out. It was not a download, and no code runs on it here.")

    def build_column_fields(self, columns: list[Fields], primary: Fields) -> Fields:
        if primary is not next(column for column in columns if not column["hidden"] or column is primary):
            self.add_note(f"The ranking column, {primary['title']}, is the first column of the board.")
        columns = [column | {"hidden": False} if column is primary else column for column in columns]
        return {"columns": columns, "primary": primary["key"]}


def build_code_required_error(reasons: list[str]) -> UserError:
    return UserError(
        f"This bundle can only work by running participants' code, which is not possible here: {reasons[0]}."
    )


@dataclass
class ImportReport:
    """What an import applied, changed and ignored. bundles/report.html renders its `asdict` form."""

    format: str
    understood: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
