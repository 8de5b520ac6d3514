"""Whole programs: a few kernels that work on the same data, which the host prints after each."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from parallel import GLOBALS, PARAMETERS, Parallel
from scope import ROW, Counter, May, Place, Scope, divide
from sequential import Home

SIZE = 72  # more than the widest wave
TEAMS = 3
# The chance of each thing that breaks a generic kernel unless the optimizer converts or repairs it.
RISKY = 0.06

PRELUDE = Path(__file__).with_name("prelude.h").read_text()
DEVICE_DATA = f"""\
unsigned g = 3, calls, one = 1, table[{ROW}] = {{2, 3, 5, 7, 11, 13}};
struct row gr = {{{{9, 8, 7, 6, 5, 4}}}};"""
DEVICE_HEAD = f"""\
extern unsigned g, calls, one, table[{ROW}];
extern struct row gr;
static inline unsigned apply(helper *f, {PARAMETERS[1:]} {{ return f(c, a, v, d); }}
// Each has an effect that one thread must make, and a result that may be private to a thread.
static inline void count(void) {{ __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED); }}
static inline unsigned *pick(unsigned v, unsigned *p, unsigned *q) {{ return count(), v ? p : q; }}
static inline void point(unsigned **p, unsigned *q) {{ count(), *p = q; }}
static inline struct row turn(struct row r) {{ return count(), r.v[0] += r.v[5], r; }}
"""
FILE_SCOPE_NAME = re.compile(r"\b(program|g|gr|calls|one|table|apply|count|pick|point|turn|(f|fp|p)\d+)\b")
DATA = f"""\
unsigned A[{TEAMS * SIZE}], B[{SIZE}], *Q = B + 2, x = 1, y = 2, n = 5;
unsigned w[{ROW}] = {{3, 1, 4, 1, 5, 9}};
struct row r = {{{{1, 2, 3, 4, 5, 6}}}}, s = {{{{2, 7, 1, 8, 2, 8}}}};
for (unsigned i = 0; i < {TEAMS * SIZE}; i++) A[i] = i * 7 + 1, B[i % {SIZE}] = i ^ 21;"""
MAP = "map(tofrom : A, B, x, y, r)"
REPORT = f"""\
#pragma omp target update from(g, gr, calls)
printf("%u %u %u %u %u %u %u %u\\n", x, y, g, calls,
       hash(A, {TEAMS * SIZE}), hash(B, {SIZE}), hash(r.v, 6), hash(gr.v, 6));"""

A, B, X, Y, N = Place.variable("A", SIZE), Place.variable("B", SIZE), *map(Place.variable, "xyn")
INSIDE_B = Place("Q", B.roots, SIZE - 2)
DEVICE = (*GLOBALS, Place.row("r"), INSIDE_B, X, Y, A, B)


class Program(Parallel):
    def abilities(self) -> May:
        return self.rng.choice([May.FORK | May.SYNC] * 2 + [May.FORK | May.SERIALIZE, May.FORK])

    def sequential_part(self, scope: Scope, runs_once: bool = True) -> None:
        """Statements around a region. If a team runs them once, it may turn from barriers to nesting."""
        after = self.statements(scope, 4)
        if self.chance(0.9):
            self.fuel = max(self.fuel, 4)
            region = self.rng.choice(
                [self.parallel_phases, self.store_then_reduce] + [self.parallel_loop] * 3
            )
            if not region(after):
                self.parallel_loop(after)
        if self.chance(0.1) and runs_once and self.parallel_phases(after, inside=May.FORK | May.SERIALIZE):
            after = replace(after, may=after.may & ~May.SYNC | May.SERIALIZE)
        after = self.statements(after, 3)
        self.observe(scope, after.owned[len(scope.owned) :])

    def limit(self, small: float) -> str:
        """`small` is the chance of a block of about a warp or less. `n` is 5, but only at run time."""
        if self.chance(small):
            threads = self.rng.choice([8, 31, 32, 33, 63, 64, 65])
        elif self.chance(0.4):
            threads = self.rng.choice([128, 160, 192])
        else:
            return ""
        return f" thread_limit({self.rng.choice([threads, f'n + {threads - 5}'])})"

    def copies(self, chance: float) -> tuple[str, tuple[Place, ...]]:
        """Perhaps a firstprivate clause for an array or struct, and the places that it lets a kernel read."""
        if not self.chance(chance):
            return "", ()
        array, struct = Place.variable("w", ROW), Place.row("s")
        places = self.rng.choice([(array,), (struct,), (array, struct)])
        return f" firstprivate({', '.join(min(place.roots) for place in places)})", places

    def one_team(self) -> None:
        clause, copies = self.copies(RISKY)
        limit = self.limit(RISKY)
        # With both clauses on this construct, clang's host code crashes.
        with self.braces(f"#pragma omp target {MAP}{clause or limit}\n"):
            self.sequential_part(Scope(DEVICE, (N, *copies), may=self.abilities() | May.PRINT))

    def teams(self) -> None:
        """Each iteration of a loop that the teams share owns a slice of A and an element of B."""
        distribute, reduce = self.chance(0.6), self.chance(0.4)
        clause, copies = self.copies(2 * RISKY)
        clauses = f"{MAP}{self.team_count()}{self.limit(RISKY)}{clause}" + " reduction(+ : y)" * reduce
        self.emit(f"#pragma omp target teams {'distribute ' * distribute}{clauses}")
        start, step = ("0", "j++") if distribute else ("omp_get_team_num()", "j += omp_get_num_teams()")
        with self.braces(f"for (unsigned j = {start}; j < {TEAMS}; {step})"):
            self.emit(f"unsigned *slice = A + j * {SIZE};")
            counters = [Counter("__atomic_fetch_add(&x, {}, __ATOMIC_RELAXED);")]
            counters += [Counter("y += {};", private=True)] * reduce
            shared = (*GLOBALS, Place.row("r"), N, Place.variable("j"), *copies)
            owned = B.element("j"), Place.variable("slice", SIZE)
            scope = Scope(owned, shared, tuple(counters), self.abilities(), repeats=TEAMS)
            self.sequential_part(scope, runs_once=False)
            if reduce:
                self.emit(f"y += slice[{self.rng.randrange(SIZE)}];")

    def team_count(self) -> str:
        return "" if self.chance(0.15) else f" num_teams({self.rng.choice([1, 2, 3, 3, 4, 'n - 2'])})"

    def spmd_loop(self) -> None:
        clause, copies = self.copies(0.3)
        shared = (*GLOBALS, Place.row("r"), X, N, *copies)
        team = Scope((Y, A, B), shared, may=self.abilities()).in_region()
        # No critical sections: they exclude only the threads of one team.
        shares = divide(self.rng, team, "i", SIZE, {"reduction"})
        clauses = " ".join([MAP, *shares.clauses]) + self.team_count() + self.limit(0.4) + clause
        self.emit(f"#pragma omp target teams distribute parallel for {clauses}")
        with self.braces(f"for (unsigned i = 0; i < {SIZE}; i++)"):
            self.iterations(shares, "i", SIZE)

    def spmd_phases(self) -> None:
        threads = f" num_threads({self.rng.choice([8, 32, 33, 64, 'n * 14'])})" * self.chance(0.3)
        with self.braces(f"#pragma omp target parallel {MAP}{threads}\n"):
            self.phases(Scope(DEVICE, (N,), may=self.abilities()).in_region())

    def main(self) -> None:
        generic, spmd = [self.one_team] * 3 + [self.teams] * 2, [self.spmd_loop, self.spmd_phases]
        kernels = [self.rng.choice(generic if self.chance(0.9) else spmd)]
        kernels += self.rng.choices(generic + spmd * 3, k=self.rng.choice([0, 0, 0, 1, 1, 2]))
        with self.braces("static void program(void)"):
            self.emit(DATA)
            for kernel in kernels:
                self.fuel = self.rng.randint(15, 40) // len(kernels)
                kernel()
                self.emit(REPORT)


def one_program(seed: int, apart: Collection[Home]) -> tuple[str, str]:
    """Its part of each file. The first defines `program_SEED()`. No name is shared with another seed."""
    program = Program(Random(seed))
    program.main()

    def part(definitions: list[str], host: list[str]) -> str:
        device = [DEVICE_HEAD, *program.prototypes, *definitions]
        lines = ["#pragma omp begin declare target", *device, "#pragma omp end declare target\n", *host, ""]
        return FILE_SCOPE_NAME.sub(rf"\1_{seed}", "\n".join(lines))

    first = [definition.text for definition in program.definitions if definition.home not in apart]
    second = [definition.text for definition in program.definitions if definition.home in apart]
    return part([DEVICE_DATA, *first], program.lines), part(second, []) if second else ""


def generate(seeds: Sequence[int], apart: Collection[Home] = ()) -> list[str]:
    """One C file, and a second if any definition's home is in `apart`.

    Each program's output follows a line `program SEED prints`, and depends on neither the schedule nor the
    number of teams and threads.
    """
    first, second = zip(*(one_program(seed, apart) for seed in seeds), strict=True)
    calls = "".join(f'  if (announce(" {seed} ")) program_{seed}();\n' for seed in seeds)
    files = [[*first, f"int main(void) {{\n{calls}}}\n"], [*filter(None, second)]]
    return ["\n".join([PRELUDE, *parts]) for parts in files if parts]
