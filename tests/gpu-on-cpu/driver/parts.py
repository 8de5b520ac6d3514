"""What the cache holds: the files that `setup` fetched, and the harness's own native parts."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .steps import ROOT, Build, build_once, missing, tool
from .targets import TARGETS, Target

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "optimist/gpu-on-cpu"
MODEL, REWRITE = ROOT / "model", ROOT / "rewrite"
MODEL_SOURCES = {
    "nvptx": "settings report team launch checks libc nvptx libdevice",
    "amdgcn": "settings report team launch checks libc amdgcn fences",
}
# By GPU and version: the fetched device runtime, and then the adapters that are linked over it.
RUNTIMES = {
    ("sm_80", "19"): ["llvm19/runtime.bc", "adapter.ll"],
    ("gfx90a", "19"): ["llvm19/gfx90a.bc", "adapter-amdgcn.ll"],
    ("gfx1100", "19"): ["llvm19/gfx1100.bc", "adapter-amdgcn.ll"],
    ("sm_80", "22"): ["wheels/runtime22-nvptx.bc", "adapter-22.ll"],
    ("gfx90a", "22"): ["wheels/runtime22-amdgcn.bc"],
    ("gfx1100", "22"): ["wheels/runtime22-amdgcn.bc"],
}


def fetched(name: str) -> Path:
    path = CACHE / name
    return path if path.exists() else missing(path)


def cached(name: str, sources: Sequence[Path], build: Build) -> Path:
    """Builds a part again when its sources change, or the commands in this file."""
    key = b"".join(path.read_bytes() for path in [Path(__file__), *sources])
    return build_once(CACHE / "built", name, key, build)


def llvm_program(name: str) -> Path:
    source = REWRITE / f"{name}.cpp"

    def build(out: Path) -> None:
        flags = tool("llvm-config-22", "--cxxflags", "--ldflags", "--libs").split()
        tool("clang++-22", source, "-o", out, "-fuse-ld=lld", *flags)

    return cached(name, [source, MODEL / "counters.h", *sorted(REWRITE.glob("*.h"))], build)


def model(target: Target) -> Path:
    sources = [MODEL / f"{name}.c" for name in MODEL_SOURCES[target.family].split()]

    def build(out: Path) -> None:
        whole_stacks = ["-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]
        flags = ["-O2", "-Wall", "-frounding-math", f"-DWARP={target.warp}", "-fPIC", "-shared"]
        tool("clang-22", *flags, *whole_stacks, *sources, "-lm", "-o", out)

    return cached(f"lib{target.cpu}.so", [*sources, *sorted(MODEL.glob("*.h"))], build)


def host_object() -> Path:
    source = MODEL / "host.c"

    def build(out: Path) -> None:
        tool("clang-22", "-O2", "-Wall", "-fPIC", "-c", source, "-o", out)

    return cached("host.o", [source, MODEL / "request.h"], build)


def whole_runtime(target: Target, version: str, llvm: str) -> Path:
    """That version of the device runtime and its adapter, cut down to the C API, as LLVM `llvm` bitcode."""
    name, *repairs = RUNTIMES[target.cpu, version]
    runtime, adapters = fetched(name), [ROOT / repair for repair in repairs]

    def build(out: Path) -> None:
        overrides = [f"--override={adapter}" for adapter in adapters]
        tool(f"llvm-link-{llvm}", "--suppress-warnings", runtime, *overrides, "-o", out)
        passes = ["-passes=always-inline,internalize,globaldce", "-internalize-public-api-list=[a-zA-Z]*,__*"]
        tool(f"opt-{llvm}", *passes, out, "-o", out)

    return cached(f"runtime-for-llvm{llvm}.bc", [runtime, *adapters], build)


def device_runtime(target: Target, version: str, llvm: str, captures: int | None) -> Path:
    """The device runtime, if need be without its calls to parallel regions of over `captures` captures."""
    whole = whole_runtime(target, version, llvm)
    if captures is None:
        return whole

    def narrow(switch: re.Match[str]) -> str:
        return "".join(switch[0].splitlines(keepends=True)[: captures + 1])

    def build(out: Path) -> None:
        # Only the switches over the number of captures have 65 cases. Their default traps.
        cases = r"(?:    i64 \d+, label %\S+\n){65,}"
        out.write_text(re.sub(cases, narrow, tool(f"opt-{llvm}", "-S", whole)))
        tool(f"opt-{llvm}", "-unreachableblockelim", out, "-o", out)

    return build_once(whole.parent, whole.name, str(captures).encode(), build)


def prepare() -> None:
    for name in ("link", "retarget"):
        llvm_program(name)
    host_object()
    whole_runtime(TARGETS["sm_80"], "19", "19")
    for target in TARGETS.values():
        model(target)
        for version in ("19", "22"):
            whole_runtime(target, version, "22")
