"""Run a script in a new interpreter."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python(*arguments, env=None, cwd=ROOT, timeout=240):
    """Return what it prints. It must succeed."""
    path = os.pathsep.join(
        [
            *(str(ROOT / own) for own in (".", "examples", "kernels")),
            os.environ.get("PYTHONPATH", ""),
        ]
    )
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": path.rstrip(os.pathsep), **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def run_script(source, **options):
    return python("-c", textwrap.dedent(source), **options)
