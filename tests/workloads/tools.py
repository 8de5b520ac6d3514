"""What the validation scripts share: the cache, LLVM's tools, and running a command under limits."""

import argparse
import os
import resource
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "optimist"
MEMORY = 8 << 30
# Each check that the checking mode adds has a message that starts so.
CHECK = "optimist: check failed: "

Word = str | Path


class Failure(Exception):
    """A command that did not succeed."""


class TooSlow(Failure):
    """A command that used up its processor time."""


@dataclass(frozen=True)
class Finished:
    output: bytes
    # User and system time of the command and its children.
    seconds: float


def run(*command: Word, seconds: float = 900, cwd: Path | None = None) -> Finished:
    """Runs a command that must succeed. The limit is on processor time, so a busy machine does not matter."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.setitimer(signal.ITIMER_PROF, seconds)

    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, cwd=cwd, preexec_fn=limit
            )
        except FileNotFoundError:
            raise SystemExit(f"{command[0]} is missing; run scripts/setup test") from None
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode == -signal.SIGPROF:
            raise TooSlow(f"{command[0]} ran for more than {seconds} s")
        if child.returncode != 0:
            said = (errors.read()[:2000] or output.read()[-2000:]).decode(errors="replace")
            raise Failure(f"{command[0]} ended with status {child.returncode}: {said}")
        return Finished(output.read(), usage.ru_utime + usage.ru_stime)


@cache
def llvm(tool: str) -> Path:
    """One of the tools of the LLVM that the plugin is built against."""
    prefix = os.environ.get("LLVM_SYS_221_PREFIX")
    config = f"{prefix}/bin/llvm-config" if prefix else "llvm-config-22"
    return Path(run(config, "--bindir").output.decode().strip()) / tool


def add_plugin_option(parser: argparse.ArgumentParser) -> None:
    def existing(text: str) -> Path:
        if not Path(text).is_file():
            raise argparse.ArgumentTypeError(f"{text} does not exist; run make build")
        return Path(text).resolve()

    default = str(HERE.parent.parent / "target/release/liboptimist_pass.so")
    parser.add_argument("--plugin", type=existing, default=default, help="the pass plugin to test")
