import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a process of its own, and gives what it prints."""

    def run(script, env=None, seconds=300):
        path = tmp_path / "script.py"
        path.write_text(textwrap.dedent(script))
        done = subprocess.run([sys.executable, path], capture_output=True, text=True, timeout=seconds, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
