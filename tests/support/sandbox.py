import pytest

from scoring.sandbox import SandboxUnavailable, require_sandbox


def is_sandbox_available():
    try:
        require_sandbox()
    except SandboxUnavailable:
        return False
    return True


needs_sandbox = pytest.mark.skipif(not is_sandbox_available(), reason="bubblewrap is not available")
