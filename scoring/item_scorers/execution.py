"""Sends requests to an item scorer, in this process or in the sandbox."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from scoring.errors import UserError
from scoring.item_scorers import driver
from scoring.sandbox import SandboxLimits, find_environment, require_sandbox, run_sandboxed
from scoring.task import MEGABYTE, ItemScorer

MAX_SOURCE_BYTES = 100_000
MAX_LOG_CHARACTERS = 10_000


class ItemScorerFailed(UserError):
    """An error in the scorer, not in the predictions. `log` may quote the gold, so only organizers may see it."""

    def __init__(self, message: str, log: str, reason: str = "scorer: error") -> None:
        super().__init__(message)
        self.log, self.reason = sanitize_text(log[-MAX_LOG_CHARACTERS:]), reason


class LocalItemScorer(ItemScorer):
    """The user's own file, which runs in this process."""

    def send_request(self, request: bytes) -> bytes:
        return driver.handle_request(request)

    def describe_error(self, log: str) -> str:
        return f"The item scorer {self.name} failed:\n{log}"


def sanitize_text(text: str) -> str:
    """Replace unpaired surrogates and NUL, which databases do not store."""
    return text.encode(errors="replace").decode().replace("\0", "?")


def decode_source(name: str, content: bytes) -> str:
    try:
        source = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        source = ""
    if not source or "\0" in source or len(content) > MAX_SOURCE_BYTES:
        raise UserError(f"{name}: An item scorer is one Python file in UTF-8, of 1 to {MAX_SOURCE_BYTES:,} bytes.")
    return source


def load_local_scorer(path: str | os.PathLike[str] | None) -> LocalItemScorer | None:
    return LocalItemScorer(Path(path).name, decode_source(str(path), Path(path).read_bytes())) if path else None


def send_to_sandbox(request: bytes, limits: SandboxLimits, hidden: Iterable[Path]) -> bytes:
    """Each request gets a new sandbox, which contains only the driver and `request`."""
    require_sandbox()
    files = {"program/driver.py": Path(driver.__file__).read_bytes(), "input/request.json": request}
    command = ["python", "driver.py", "/app/input/request.json", "/app/output/response.json"]
    result = run_sandboxed([command], files, environment=find_environment(), limits=limits, hidden_paths=hidden)
    if "response.json" in result.files:
        return result.files["response.json"]
    failure = result.failure or "error"
    log = (
        f"{result.log.decode(errors='replace')}\nThe process ended without a result (cause: {failure}). "
        f"The limits are {limits.seconds:g} seconds and {limits.memory_bytes / MEGABYTE:g} MB of memory."
    )
    raise ItemScorerFailed("The organizers' scorer ended without a result.", log.lstrip(), f"scorer: {failure}")


def raise_failure(scorer: ItemScorer, log: str) -> NoReturn:
    raise ItemScorerFailed(scorer.describe_error(log), log)


def call_scorer[Result](scorer: ItemScorer, action: str, convert: Callable[[Any], Result], **arguments: Any) -> Result:
    """`action` is a key of `driver.ACTIONS`. `convert` parses its result, which the scorer's code can overwrite."""
    request = {"name": scorer.name, "source": scorer.source, "action": action, "arguments": arguments}
    content = scorer.send_request(json.dumps(request).encode())
    try:
        response = json.loads(content)
        return convert(response["result"]) if "result" in response else raise_failure(scorer, str(response["error"]))
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise_failure(scorer, f"The result is malformed: {error!r}")
