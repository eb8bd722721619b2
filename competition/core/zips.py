import io
import zipfile
from collections.abc import Mapping


def build_zip(files: Mapping[str, bytes]) -> bytes:
    """The output is deterministic: equal `files` give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()
