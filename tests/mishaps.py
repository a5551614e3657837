"""Helpers for tests that kill oppflow, fill its disk or damage its files."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import psutil

OPPFLOW = [sys.executable, "-B", "-m", "oppflow"]
SABOTAGE = [sys.executable, Path(__file__).parent / "pipeline/sabotage.py"]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def with_little_room(command, size, **options):
    """No file can grow beyond `size` bytes."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, **options)
    assert "Traceback" not in result.stderr
    return result
