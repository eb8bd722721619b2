"""Extracts the fenced code blocks of the manual."""

from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS_DIRECTORY = ROOT / "docs"


@dataclass
class CodeBlock:
    page_name: str
    line_number: int
    language: str
    title: str
    content: str

    def __str__(self):
        return f"{self.page_name}.md:{self.line_number}"


def parse_code_blocks(path):
    for token in MarkdownIt().parse(path.read_text()):
        if token.type == "fence":
            language, _, title = token.info.partition(" title=")
            yield CodeBlock(path.stem, token.map[0] + 1, language, title.strip('"'), token.content)


CODE_BLOCKS = [block for path in sorted(DOCS_DIRECTORY.glob("*.md")) for block in parse_code_blocks(path)]


def list_code_blocks(language, page_name=None):
    blocks = [block for block in CODE_BLOCKS if block.language == language and page_name in (None, block.page_name)]
    assert blocks, f"no code block has {language=} and {page_name=}"
    return blocks
