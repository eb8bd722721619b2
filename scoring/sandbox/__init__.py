"""Runs an organizer's program under bubblewrap. There is no unsandboxed fallback."""

from scoring.sandbox.bubblewrap import SandboxLimits, SandboxUnavailable
from scoring.sandbox.environments import Environment, find_environment
from scoring.sandbox.runner import SandboxResult, require_sandbox, run_sandboxed

__all__ = [
    "Environment",
    "SandboxLimits",
    "SandboxResult",
    "SandboxUnavailable",
    "find_environment",
    "require_sandbox",
    "run_sandboxed",
]
