"""Compiles the sources: to one device module each, and to the host program."""

from pathlib import Path

from . import parts
from .options import Options, is_fortran
from .steps import Build, Word, build_once, missing, tool

LLVM_LIB = Path("/usr/lib/llvm-22/lib")


def reused(args: Options, name: str, build: Build, *needs: Word) -> Path:
    """A file that depends on the program and on `needs`, but not on the optimizers."""
    # Kernel names hold the source's device and inode, so a copy of the file is another program.
    files = [
        (path.resolve(), path.stat().st_dev, path.stat().st_ino, path.read_bytes()) for path in args.sources
    ]
    key = (files, args.clang, args.target, args.flags, needs)
    return build_once(args.reuse, name, repr(key).encode(), build)


def compiler(args: Options, source: Path, modules: Path) -> list[Word]:
    """The start of a command that compiles `source`. Fortran's module files go to the folder `modules`."""
    target = args.target
    if is_fortran(source):
        flang = parts.fetched("flang/bin/flang")
        offload = ["-fopenmp", f"--offload-arch={target.cpu}", "-nogpulib", "-Qunused-arguments"]
        return [flang, *offload, "-module-dir", modules]
    words: list[Word] = [("clang-" if source.suffix == ".c" else "clang++-") + args.clang, "-fopenmp"]
    words += [f"-fopenmp-targets={target.triple}", "-Xopenmp-target", f"-march={target.cpu}"]
    words += ["-nogpulib", "-Wno-unused-command-line-argument"]
    if target.family == "nvptx":
        words.append("--cuda-feature=+ptx80")
    if args.clang == "19":
        words += ["-isystem", parts.fetched("llvm19/include")]
    return words


def device_flags(args: Options, source: Path) -> list[Word]:
    if is_fortran(source):
        return []  # flang cannot leave out the passes of -O2
    # -O2 without its passes: no optnone, and the usual type and lifetime annotations.
    words: list[Word] = ["-O2", "-Xclang", "-disable-llvm-passes"]
    libraries = []
    if args.libdevice:
        libraries.append(parts.fetched("wheels/libdevice.bc"))
    else:
        words.append("-nogpuinc")
    if args.no_lto:
        libraries.append(parts.device_runtime(args.target, args.runtime, args.clang, args.max_captures))
    else:
        words.append("-foffload-lto")
    for library in libraries:
        words += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", library, "-Wno-linker-warnings"]
    return words


def device_modules(args: Options) -> list[Path]:
    """The front end's output for each source, on which no pass has run."""
    flags = [device_flags(args, source) for source in args.sources]

    def build(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for number, source in enumerate(args.sources):
            output: list[Word] = ["--offload-device-only", "-emit-llvm", "-c", "-o", folder / f"{number}.bc"]
            tool(*compiler(args, source, folder), *flags[number], *args.flags, source, *output)

    folder = reused(args, "device", build, repr(flags))
    return [folder / f"{number}.bc" for number in range(len(args.sources))]


def host_program(args: Options, work: Path) -> Path:
    if not (LLVM_LIB / "libomptarget.so").exists():
        missing(LLVM_LIB / "libomptarget.so")
    harness = [parts.host_object(), parts.model(args.target)]

    def build(out: Path) -> None:
        objects = [work / f"host-{number}.o" for number in range(len(args.sources))]
        for source, output in zip(args.sources, objects, strict=True):
            flags = [*args.flags, "--offload-host-only", "-w", *([] if is_fortran(source) else ["-nogpuinc"])]
            tool(*compiler(args, source, work), *flags, "-c", source, "-o", output)
        if args.fortran:
            objects.append(parts.fetched("flang/lib/libflang_rt.runtime.a"))
        linker = "cc" if all(source.suffix == ".c" for source in args.sources) else "c++"
        libraries = [f"-L{LLVM_LIB}", f"-Wl,-rpath,{LLVM_LIB}", "-lomptarget", "-lomp", "-lm"]
        wrap = "-Wl,--wrap=__tgt_target_kernel,--allow-shlib-undefined"
        tool(linker, wrap, *objects, *harness, *libraries, "-o", out)

    return reused(args, "program", build, *harness)
