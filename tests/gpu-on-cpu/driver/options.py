"""The command line."""

import argparse
import shlex
import sys
from pathlib import Path

from .targets import TARGETS

Options = argparse.Namespace
SCHEDULES = ["forward", "reverse", "lockstep", "random"]  # in gpu.h's order


def is_fortran(source: Path) -> bool:
    return source.suffix.lower() in (".f", ".f90", ".f95", ".f03", ".f08")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Runs an OpenMP offload program's device code on the CPU. See README.md.",
        usage="%(prog)s SOURCE... [options] [-- compiler flags]",
        allow_abbrev=False,
    )
    parser.add_argument("sources", type=Path, nargs="*", metavar="SOURCE", help="C, C++ or Fortran files")

    add = parser.add_argument_group("what to build").add_argument
    add("--target", choices=TARGETS, default="sm_80", help="the GPU (default sm_80)")
    add("--runtime", choices=["19", "22"], help="LLVM's device runtime (default: that of --clang)")
    add("--clang", choices=["19", "22"], default="22", help="front end (default 22)")
    add("--libdevice", action="store_true", help="take math functions from NVIDIA's libdevice")
    add("--no-lto", action="store_true", help="link the runtime into each file before --opt")
    add("--max-captures", type=positive, metavar="N", help="build faster; regions with more captures trap")

    add = parser.add_argument_group("how to optimize it").add_argument
    add("--O2", action="store_true", help="LLVM's O2 pipelines before and after linking")
    add("--plugin", type=Path, metavar="FILE", help="--O2 with this pass plugin loaded")
    add("--opt-flags", metavar="FLAGS", help="--O2 with these flags for opt, as in --opt-flags='-a -b'")
    add("--opt", metavar="CMD", help="shell command with {in} and {out}, run on each file before linking")
    add("--post-link-opt", metavar="CMD", help="the same, run after linking the device runtime")

    add = parser.add_argument_group("how to run it").add_argument
    add("--expect", type=Path, metavar="FILE", help="the stdout every schedule must produce")
    add("--stats", type=Path, metavar="FILE", help="write the first schedule's counts as JSON")
    add("--schedule", choices=SCHEDULES, action="append", help="run only this one (repeatable)")
    add("--seed", type=int, default=1, help="first seed of the random schedule (default 1)")
    add("--seeds", type=positive, default=2, help="how many seeds to run (default 2)")
    add("--teams", type=positive, default=4, help="most teams without num_teams (default 4)")
    add("--threads", type=positive, help="block size without clauses (default 128; for amdgcn 256)")
    add("--timeout", type=positive, default=20, help="CPU seconds per schedule (default 20)")
    add("--lax", action="store_true", help="do not check assumptions or barrier alignment")
    add("--no-fence-check", action="store_true", help="do not look for missing fences on amdgcn")
    add(
        "--garble-unfenced", action="store_true", help="give a load that lacks a fence wrong bytes, and go on"
    )

    add = parser.add_argument_group("files").add_argument
    add("--emit-device", type=Path, metavar="FILE", help="write the module after --opt and stop")
    add("--emit-linked", type=Path, metavar="FILE", help="write the module after --post-link-opt and stop")
    add("--keep", type=Path, metavar="DIR", help="keep intermediate files here")
    add("--rerun", type=Path, metavar="DIR", help="build nothing, and run what --keep left there")
    add("--reuse", type=Path, metavar="DIR", help="share the front end's output here between builds")
    add("--prepare", action="store_true", help="only build the native parts into the cache")
    return parser


def objection(args: Options) -> str | None:
    """Why these options cannot be used together."""
    if args.rerun and not (args.rerun / "program").is_file():
        return f"no program was kept in {args.rerun}"
    if not (args.sources or args.prepare or args.rerun):
        return "no source file"
    for path in filter(None, (*args.sources, args.expect, args.plugin)):
        if not path.is_file():
            return f"no such file: {path}"
    if args.target.family != "nvptx" and (args.libdevice or args.no_lto or args.clang == "19"):
        return "--libdevice, --no-lto and --clang 19 need --target sm_80"
    if args.clang == "19" and args.runtime != "19":
        return "--clang 19 needs --runtime 19"
    if args.fortran and (args.target.family != "amdgcn" or args.runtime != "22"):
        return "Fortran needs --target gfx90a or gfx1100, and runtime 22"
    if args.O2 and (args.opt or args.post_link_opt):
        return "--O2, --plugin and --opt-flags take the place of --opt and --post-link-opt"
    if args.no_lto and args.post_link_opt:
        return "with --no-lto, nothing is optimized after linking"
    return None


def pipeline(args: Options, name: str) -> str:
    """The shell command that runs one of LLVM's O2 pipelines."""
    words = [f"opt-{args.clang}", f"-mcpu={args.target.cpu}"]
    # Lowering shared memory belongs to AMD's back end, and makes its addresses 32-bit numbers.
    words.append(
        "-mattr=+ptx80" if args.target.family == "nvptx" else "-amdgpu-enable-lower-module-lds=false"
    )
    if args.plugin:
        words.append(f"-load-pass-plugin={args.plugin.absolute()}")
    return f"{shlex.join(words)} {args.opt_flags or ''} -passes='{name}<O2>' {{in}} -o {{out}}"


def parse() -> Options:
    parser, words = make_parser(), sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    args = parser.parse_intermixed_args(words[:cut])
    args.flags = words[cut + 1 :]
    args.target = TARGETS[args.target]
    args.threads = args.threads or args.target.threads
    args.fortran = any(map(is_fortran, args.sources))
    args.runtime = args.runtime or args.clang
    args.O2 |= args.plugin is not None or args.opt_flags is not None
    if why := objection(args):
        parser.error(why)
    if args.O2:
        args.opt = pipeline(args, "default" if args.no_lto else "lto-pre-link")
        args.post_link_opt = None if args.no_lto else pipeline(args, "lto")
    return args
