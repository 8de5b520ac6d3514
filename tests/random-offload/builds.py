"""Builds and runs a batch of programs: for the host alone, and on gpu-on-cpu."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from program import generate
from sequential import Home

GPU_ON_CPU = Path(__file__).resolve().parent.parent / "gpu-on-cpu" / "run"
LLVM_LIB = "/usr/lib/llvm-22/lib"
WARPS = {"sm_80": 32, "gfx90a": 64, "gfx1100": 32}
OPT_SECONDS = 20  # of CPU time. A batch takes about two, but LLVM's openmp-opt can run for minutes.
GROUP = 20  # consecutive seeds that have the same setup
# By group: OMP_NUM_TEAMS and OMP_TEAMS_THREAD_LIMIT. The length is prime, so each meets every other choice.
LIMITS: list[tuple[int | None, int | None]] = [
    *[(None, None), (2, None), (None, None), (1, 128), (None, None), (None, 96), (None, None), (2, None)],
    *[(None, None), (None, None), (2, 20), (None, None), (None, None), (2, 160), (None, None), (1, None)],
    *[(None, None), (None, 64), (None, None), (2, None), (None, None), (None, 130), (None, None)],
]

Result = subprocess.CompletedProcess[str]


@dataclass(frozen=True)
class Setup:
    """How a batch is built and launched. The host's output is the same for all."""

    target: str
    group: int

    @property
    def libdevice(self) -> bool:
        return self.target == "sm_80" and self.group % 3 == 1

    @property
    def no_lto(self) -> bool:
        return self.target == "sm_80" and self.group % 4 == 3

    @property
    def apart(self) -> list[Home]:
        """Without LTO, a function of another file cannot use the device runtime."""
        return [Home.LEAF] if self.no_lto else [] if self.group % 5 == 2 else [Home.LEAF, Home.SECOND]

    @property
    def limits(self) -> dict[str, str]:
        limits = zip(
            ["OMP_NUM_TEAMS", "OMP_TEAMS_THREAD_LIMIT"], LIMITS[self.group % len(LIMITS)], strict=True
        )
        return {name: str(value) for name, value in limits if value}

    @property
    def options(self) -> list[str]:
        threads = WARPS[self.target] * (2, 3, 4, 4, 3, 5, 4)[self.group % 7]
        options = ["--target", self.target, "--threads", str(threads), "--seed", str(self.group)]
        return options + ["--libdevice"] * self.libdevice + ["--no-lto"] * self.no_lto

    def __str__(self) -> str:
        return " ".join([*(f"{name}={value}" for name, value in self.limits.items()), *self.options])


@dataclass(frozen=True)
class Optimizer:
    """LLVM's O2 with or without the plugin, or the plugin's pass alone."""

    plugin: Path | None = None
    alone: bool = False

    def options(self, setup: Setup) -> list[str]:
        remarks = "optimist|openmp-opt"
        words = ["opt-22", f"-mcpu={setup.target}"]
        words += ["-mattr=+ptx80" if setup.target == "sm_80" else "-amdgpu-enable-lower-module-lds=false"]
        words += [f"-pass-remarks={remarks}", f"-pass-remarks-analysis={remarks}"]
        words += [f"-load-pass-plugin={self.plugin.absolute()}"] if self.plugin else []

        def stage(pipeline: str) -> str:
            passes = "optimist" if self.alone else f"{pipeline}<O2>"
            command = shlex.join([*words, f"-passes={passes}"])
            return f"ulimit -t {OPT_SECONDS}; {command} {{in}} -o {{out}}"

        if setup.no_lto:
            return ["--opt", stage("default")]
        return ["--opt", stage("lto-pre-link"), "--post-link-opt", stage("lto")]


def execute(*command: str | Path, **variables: str) -> Result:
    """The caller's own settings do not reach the command."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "KMP_", "SKIP"))}
    return subprocess.run(command, capture_output=True, text=True, errors="replace", env=env | variables)


def by_program(output: str) -> dict[int, str]:
    """Splits a batch's output by seed."""
    _, *parts = re.split(r"^program (\d+) prints\n", output, flags=re.M)
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))


class Batch:
    """Some programs that share their source files, in a folder of `work` that later runs find again."""

    def __init__(self, seeds: Sequence[int], setup: Setup, work: Path) -> None:
        self.setup = setup
        texts = generate(seeds, setup.apart)
        digest = hashlib.sha256("".join(texts).encode()).hexdigest()[:8]
        self.folder = work / f"{seeds[0]}-{seeds[-1]}-{digest}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.expected = self.folder / "expected"
        self.sources = [self.folder / name for name in ["first.c", "second.c"][: len(texts)]]
        for source, text in zip(self.sources, texts, strict=True):
            if not source.exists() or source.read_text() != text:
                source.write_text(text)

    def on_host(self, *flags: str) -> Result:
        """Every construct gets one team of one thread."""
        program = self.folder / "host"
        link = [f"-L{LLVM_LIB}", f"-Wl,-rpath,{LLVM_LIB}", "-lm"]
        done = execute("clang-22", "-fopenmp", "-w", *flags, *self.sources, *link, "-o", program)
        if not done.returncode:
            done = execute("timeout", "60", program, OMP_MAX_ACTIVE_LEVELS="0", KMP_TEAMS_THREAD_LIMIT="1")
        program.unlink(missing_ok=True)
        return done

    def simulate(self, expected: Path, *words: str | Path, **variables: str) -> Result:
        """Fails unless every schedule prints what is expected."""
        options: list[str | Path] = [
            *self.setup.options,
            "--expect",
            expected,
            "--timeout",
            "5",
            "--seeds",
            "1",
        ]
        return execute(sys.executable, GPU_ON_CPU, *options, *words, **self.setup.limits, **variables)

    def on_device(self, optimizer: Optimizer | None, *options: str | Path) -> Result:
        words = [*self.sources, "--reuse", self.folder / "clang", "--max-captures", "32", *options]
        words += optimizer.options(self.setup) if optimizer else []
        return self.simulate(
            self.expected, *words, "--", "-w", "-DLIBDEVICE" if self.setup.libdevice else "-DLIBM"
        )

    def rerun(self, kept: Path, skip: list[int], *options: str) -> Result:
        """Runs an earlier build without some of its programs."""
        outputs, expected = by_program(self.expected.read_text()), kept / "expected"
        expected.write_text(
            "".join(f"program {seed} prints\n{outputs[seed]}" for seed in outputs if seed not in skip)
        )
        return self.simulate(expected, "--rerun", kept, *options, SKIP="".join(f" {seed} " for seed in skip))
