import re

import pytest

from competition.bundles.conversion import BundleConverter
from competition.bundles.importer import import_source
from competition.bundles.parsing import BundleSection
from competition.definitions.exporter import export_competition
from competition.definitions.images import find_image
from competition.definitions.source import SourceFiles
from competition.models import StoredFile
from tests.support.archives import build_zip
from tests.support.factories import CompetitionFixture

IMAGE = b"<svg xmlns='http://www.w3.org/2000/svg'/>"


def list_image_sources(client, slug):
    return re.findall(r'<img[^>]* src="(/(?!static)[^"]*)"', client.get(f"/competitions/{slug}/").text)


@pytest.mark.parametrize(
    "reference",
    [
        "![A](img/a%20b.svg)",
        "![A](<pages/img/a b.svg>)",
        "<img alt=A src='./img/a b.svg'>",
        "![A][1]\n\n[1]: img/a%20b.svg",
    ],
)
def test_page_image_is_served_and_survives_export(db, reference):
    files = {"pages/about.md": f"![Gold](test.labels)\n\n{reference}".encode(), "pages/img/a b.svg": IMAGE}
    fixture = CompetitionFixture(pages={"About": "pages/about.md"}, files=files)
    (source,) = list_image_sources(fixture.visitor.page, "emoji")
    response = fixture.visitor.page.get(source)
    assert (response.content, response["Content-Security-Policy"]) == (IMAGE, "sandbox")
    exported = export_competition(fixture.competition)
    archive = build_zip(
        {name: file.read() if isinstance(file, StoredFile) else file for name, file in exported.items()}
    )
    copy, _ = import_source(archive, owner=fixture.organizer.user, slug="copy")
    assert list_image_sources(fixture.visitor.page, "copy") == [source]
    assert copy.page_images.get().file.read() == IMAGE
    type(copy).objects.update(visibility="draft")
    assert [client.page.get(source).status_code for client in (fixture.rival, fixture.organizer)] == [404, 200]


def test_bundle_conversion_keeps_local_images_and_reports_external_ones():
    html = b'<img src="a.svg"><img src="https://example.org/b.png"><img src="data:image/png;base64,AA">'
    source = SourceFiles({"pages/about.html": html, "pages/a.svg": IMAGE})
    converter = BundleConverter(source, "Codabench", BundleSection())
    page_path = converter.convert_page("pages/about.html")
    local_reference, _, data_url = re.findall('src="(.*?)"', source.read_text(page_path))
    assert (find_image(source, page_path, local_reference), data_url) == ("pages/a.svg", "data:image/png;base64,AA")
    (note,) = (note for note in converter.report.changed if "not shown" in note)
    assert "https://example.org/b.png" in note
