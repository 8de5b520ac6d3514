"""Running a build step, building a file only once, and giving up."""

import fcntl
import hashlib
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

Word = str | Path
Build = Callable[[Path], object]

ROOT = Path(__file__).resolve().parents[1]
FAULT, WRONG_OUTPUT, BUILD_FAILED, OPTIMIZER_FAILED = 70, 71, 72, 73


def fail(status: int, message: str) -> NoReturn:
    print(f"gpu-on-cpu: {message}", file=sys.stderr)
    sys.exit(status)


def missing(what: Word) -> NoReturn:
    fail(BUILD_FAILED, f"{what} is missing; run {ROOT.parents[1] / 'scripts/setup'}")


def tool(*words: Word, status: int = BUILD_FAILED, why: str | None = None) -> str:
    """Runs one build step and returns its stdout."""
    command = [str(word) for word in words]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
    except FileNotFoundError:
        missing(command[0])
    if done.returncode:
        fail(status, why or f"failed: {shlex.join(command)}")
    return done.stdout


def build_once(folder: Path, name: str, key: bytes, build: Build) -> Path:
    """Returns the file `name` for `key` under `folder`, calling build(path) if no run has made it yet."""
    path = folder / hashlib.sha256(key).hexdigest()[:16] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path.with_name(name + ".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                partial = path.with_name("partial-" + name)
                build(partial)
                partial.rename(path)
    return path
