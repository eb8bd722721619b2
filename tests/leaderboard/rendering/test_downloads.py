"""Rendering tables and figures as files, including team names with special characters."""

import csv
import io
import re
import shutil
import subprocess
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
from font_source_sans_pro import font_files_ttf
from markdown_it import MarkdownIt
from reportlab.pdfbase.ttfonts import TTFont

from leaderboard.rendering.downloads import render_table
from leaderboard.rendering.figures import compute_axis
from leaderboard.rendering.latex import escape_latex
from leaderboard.rendering.tables import Column, Figure, Gauge, Scale, Table
from leaderboard.rendering.typesetting import get_latex_command, spell_for_print
from leaderboard.reports.services.confusions import build_confusion_tables, summarize_confusion
from scoring.task import Label

NAMES = [
    "[brackets] first",
    "*star",
    r"\input{secret} 100% $x_1^2$ #1 & ~co",
    "^^5cend{document}",
    '<script>a|b</script> "q" `c`',
    "=1+1",
    "W" * 60,
    "Nguyễn Đặng Hữu Thảo Ștefan «¿Qué?»",
    "Tübingen-Oslo Łódź Çağrı Þór ąę",
    "Команда Ελλάδα 北京大学 فريق टीम",
    "🔥❤️ 👩‍👩‍👧 🇺🇸 1️⃣",
    "🧑🏿‍🦽‍➡️" * 12,
    "nul\x00 bell\x07 line\nbreak \u202e\ue000",
]


def build_ranking_table(names):
    columns = [Column("team", "Team"), Column("f1", "F1", ".2%"), Column("interval", "95%", ".2%", "interval")]
    rows = [[name, 0.5, (0.25, 0.75)] for name in names]
    gauges = [Gauge(*row[1:]) for row in rows]
    return Table(
        "ranking", "Ranking", " ".join(NAMES), columns, rows, 0, Figure.INTERVALS, gauges, ["F1"], baseline_indices={1}
    )


def build_matrix_table(size):
    labels = tuple(Label(str(index), "❤", f"_red_heart_{index}_" if index else "") for index in range(size))
    confusion = [[1 + gold + predicted for predicted in range(size + 1)] for gold in range(size)]
    return build_confusion_tables(summarize_confusion(confusion), labels, "this run")[0]


def build_wide_table(team_count, language_count):
    languages = [Column(f"l{index}", f"L{index}", ".2%") for index in range(language_count)]
    rows = [[index + 1, f"Team {index}", *[0.5] * language_count] for index in range(team_count)]
    return Table(
        "languages", "Languages", "", [Column("rank", "Rank", "d"), Column("team", "Team"), *languages], rows, 1
    )


def build_time_series(*scores):
    rows = [[datetime(2027, 1, 1 + day, tzinfo=UTC), score] for day, score in enumerate(scores)]
    return Table("progress", "Progress", "", [Column("at", "At"), Column("r", "R", ".4f")], rows, figure=Figure.STEPS)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(
    "table",
    [
        build_ranking_table([*NAMES, *("".join(map(chr, range(start, start + 16))) for start in range(0, 0x250, 16))]),
        build_ranking_table(
            [
                "".join(map(chr, range(start, start + 32)))
                for start in (*range(0x380, 0x460, 32), *range(0x1EA0, 0x1F00, 32))
            ]
        ),
        build_ranking_table(NAMES * 12),
        build_matrix_table(40),
        Table("items", "Items", "", [Column("text", "Text", kind="prose")], [[name] for name in NAMES]),
        build_wide_table(50, 100),
    ],
    ids=["names", "scripts", "long", "matrix", "prose", "wide"],
)
def test_latex_fits_two_column_page(table, tmp_path):
    (tmp_path / "table.tex").write_text(render_table(table, "tex"), encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "table.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout
    assert not re.findall("Overfull.*|Float too large.*|Missing character.*|.*multiply defined", process.stdout)


def test_wide_table_is_split_and_each_part_repeats_the_names():
    latex = render_table(build_wide_table(3, 100), "tex")
    parts = latex.split(r"\begin{table")[1:]
    assert len(parts) > 1
    assert all("\n3 & Team 2 & " in part for part in parts)
    assert re.findall(r"L(\d+)", latex) == list(map(str, range(100)))
    assert len(set(re.findall(r"\\label\{(.*)\}", latex))) == len(parts)
    assert "resizebox" not in latex


def test_pdf_font_has_every_character_that_latex_prints():
    glyphs = TTFont("Sans", font_files_ttf["SourceSansPro"]).face.charToGlyph
    printed = "".join(spell_for_print(chr(code)) for code in range(0x2300) if get_latex_command(chr(code)))
    assert [character for character in printed if ord(character) not in glyphs] == []


def test_figure_spells_names_in_full():
    names = [
        f"Đặng Hữu Thảo, Москва, Ελλάδα, Győr and the University of West Bohemia in Plzeň {suffix}" for suffix in "AB"
    ]
    elements = ElementTree.fromstring(render_table(build_ranking_table(names), "svg")).iterfind("{*}text")
    assert " ".join(element.text for element in elements if element.get("text-anchor") == "end") == " ".join(names)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\a_b & 5%", r"\textbackslash{}a\_b \& 5\%"),
        ("Tübingen", r"T\"{u}bingen"),
        ("¿“Plzeň”?", r"\textquestiondown{}\textquotedblleft{}Plze\v{n}\textquotedblright{}?"),
        ("Đa--b", r"\UseTextSymbol{T1}{\DJ}a-{}-b"),
        ("ức", r"\'{u}\kern-.17em\raisebox{-0.20ex}{'}\kern-.06em{}c"),
        ("Δά", r"\ensuremath{\mathrm{\Delta}}\ensuremath{\acute{\alpha}}"),
        ("Я", r"{\usefont{U}{wncy}{m}{n}\symbol{23}}"),
        ("Team🔥", "Team fire"),
        ("北京", "BeiJing"),
        ("＼＄", r"\textbackslash{}\$"),
    ],
)
def test_latex_escapes_and_transliterates_text(text, expected):
    assert escape_latex(spell_for_print(text)) == expected


def test_latex_baseline_row_is_between_midrules():
    lines = render_table(build_ranking_table(["Otters", "FastText", "Wrens"]), "tex").splitlines()
    index = lines.index(r"FastText & 50.00 & {[}25.00, 75.00{]} \\")
    assert lines[index - 1] == lines[index + 1] == r"\midrule"


def test_markdown_escapes_names():
    html = MarkdownIt("commonmark").enable("table").render(render_table(build_ranking_table(NAMES[:-1]), "md"))
    rows = ElementTree.fromstring(html[html.index("<table>") :]).findall("tbody/tr")
    assert ["".join(row[0].itertext()) for row in rows] == NAMES[:-1]


def test_csv_is_unrounded_and_escapes_formulas():
    rows = list(csv.reader(io.StringIO(render_table(build_ranking_table(["=1+1"]), "csv").decode("utf-8-sig"))))
    assert rows == [["team", "f1", "interval_low", "interval_high"], ["'=1+1", "0.5", "0.25", "0.75"]]


@pytest.mark.parametrize(
    "table",
    [
        build_ranking_table(NAMES),
        build_matrix_table(40),
        build_time_series(0),
        build_time_series(-1, 1e90),
        build_time_series(0.3, 0.3),
    ],
)
def test_figures_are_well_formed(table):
    elements = ElementTree.fromstring(render_table(table, "svg")).iter()
    assert {element.tag.partition("}")[2] for element in elements} <= {"svg", "title", "rect", "polyline", "text"}
    assert b"/FontFile2" in render_table(table, "pdf")  # the font is embedded


def test_axis_ticks_are_round_and_span_the_values():
    assert list(compute_axis(Scale(0.037, 0.364), ".2%")[1].values()) == ["0", "10", "20", "30", "40"]


def test_time_axis_under_one_minute_shows_seconds():
    table = build_time_series(1, 2)
    table.rows[1][0] = datetime(2027, 1, 1, 0, 0, 40, tzinfo=UTC)
    assert ">0:00:20 UTC<" in render_table(table, "svg")


def test_large_matrix_keeps_most_frequent_labels_and_rows_sum_to_one():
    table = build_matrix_table(40)
    assert [row[0].id for row in table.rows] == [str(index) for index in range(10, 40)]
    assert [sum(row[1:]) for row in table.rows] == pytest.approx([1] * 30)
