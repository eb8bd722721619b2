"""Shapes that render identically as SVG and PDF. Coordinates are in points from the top left."""

import threading
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from django.utils.html import escape
from font_source_sans_pro import font_files_ttf

TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR, ACCENT_COLOUR, SECONDARY_COLOUR, BACKGROUND_COLOUR = (
    "#1b2321",
    "#5a6360",
    "#e1e1da",
    "#0f766e",
    "#c2570c",
    "#ffffff",
)
FONT_SIZE = 8
FONT_LOCK = threading.Lock()  # all PDFs share one reader of the font file

type Point = tuple[float, float]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    opacity: float = 1
    radius: float = 0


class Line(NamedTuple):
    points: list[Point]
    colour: str
    width: float = 0.6


class Text(NamedTuple):
    """`y` is the vertical centre. Vertical text reads from bottom to top."""

    x: float
    y: float
    text: str
    anchor: str = "start"
    colour: str = TEXT_COLOUR
    is_vertical: bool = False


def build_dot(x: float, y: float, colour: str, radius: float = 2.2) -> Box:
    return Box(x - radius, y - radius, 2 * radius, 2 * radius, colour, radius=radius)


@dataclass
class Drawing:
    title: str
    width: float
    height: float
    shapes: list[Box | Line | Text] = field(default_factory=list)

    def render_svg(self) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self.width:.0f} {self.height:.0f}" role="img" '
            f'font-family="DejaVu Sans, Verdana, sans-serif" font-size="{FONT_SIZE}">'
            f"<title>{escape(self.title)}</title>{''.join(map(render_svg_element, self.shapes))}</svg>"
        )

    def render_pdf(self) -> bytes:
        # Imported lazily: most web processes never render a PDF.
        from reportlab.pdfbase.pdfmetrics import registerFont
        from reportlab.pdfbase.ttfonts import TTFont
        from reportlab.pdfgen.canvas import Canvas

        font = TTFont("Sans", font_files_ttf["SourceSansPro"])  # embedded, as publishers require
        registerFont(font)
        canvas = Canvas(
            None, (self.width, self.height), invariant=True, initialFontName="Sans", initialFontSize=FONT_SIZE
        )
        canvas.setTitle(self.title)
        canvas.translate(0, self.height)
        for shape in self.shapes:
            canvas.saveState()
            canvas.setFillColor(shape.colour)
            canvas.setStrokeColor(shape.colour)
            match shape:
                case Box(x, y, width, height, _, opacity, radius):
                    canvas.setFillAlpha(opacity)
                    canvas.roundRect(x, -y - height, width, height, radius, stroke=0, fill=1)
                case Line(points, _, width):
                    canvas.setLineWidth(width)
                    canvas.setLineCap(1)
                    canvas.lines([(x1, -y1, x2, -y2) for (x1, y1), (x2, y2) in pairwise(points)])
                case Text(x, y, text, anchor, _, is_vertical):
                    canvas.translate(x, -y)
                    canvas.rotate(90 * is_vertical)
                    draw_by_anchor = {
                        "start": canvas.drawString,
                        "middle": canvas.drawCentredString,
                        "end": canvas.drawRightString,
                    }
                    draw_by_anchor[anchor](0, -0.35 * FONT_SIZE, text)
            canvas.restoreState()
        with FONT_LOCK:
            return bytes(canvas.getpdfdata())


def render_svg_element(shape: Box | Line | Text) -> str:
    match shape:
        case Box(x, y, width, height, colour, opacity, radius):
            attributes = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" rx="{radius}"'
            return f'<rect {attributes} fill="{colour}" fill-opacity="{opacity:.2f}"/>'
        case Line(points, colour, width):
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
            return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'
        case Text(x, y, text, anchor, colour, is_vertical):
            attributes = (
                f'transform="translate({x:.1f} {y:.1f}) rotate({-90 * is_vertical})" y="{0.35 * FONT_SIZE:.1f}"'
            )
            return f'<text {attributes} text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'
