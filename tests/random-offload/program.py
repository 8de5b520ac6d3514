"""Whole programs: a few kernels that work on the same data, which the host prints after each."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from parallel import GLOBALS, PARAMETERS, Parallel
from scope import Counter, May, Place, Scope, divide

SIZE = 40  # more than one warp, and no more than the smallest block
TEAMS = 3

# No headers: reading them would take longer than compiling the program.
HEAD = f"""\
int printf(const char *, ...);
void *malloc(unsigned long), free(void *), omp_set_num_threads(int);
int omp_get_level(void), omp_in_parallel(void), omp_get_thread_num(void), omp_get_num_threads(void);
int omp_get_team_size(int), omp_get_team_num(void), omp_get_num_teams(void);
struct row {{ unsigned v[6]; }};
typedef unsigned helper{PARAMETERS};

static unsigned hash(const unsigned *p, int n) {{ return n ? hash(p + 1, n - 1) * 33 + *p : 0; }}
"""
DEVICE_HEAD = f"""\
#pragma omp begin declare target
unsigned g = 3, calls;
struct row gr = {{{{9, 8, 7, 6, 5, 4}}}};
static inline unsigned apply(helper *f, {PARAMETERS[1:]} {{ return f(c, a, v, d); }}
// Each has an effect that one thread must make, and a result that may be private to a thread.
static inline void count(void) {{ __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED); }}
static inline unsigned *pick(unsigned v, unsigned *p, unsigned *q) {{ return count(), v ? p : q; }}
static inline void point(unsigned **p, unsigned *q) {{ count(), *p = q; }}
static inline struct row turn(struct row r) {{ return count(), r.v[0] += r.v[5], r; }}
"""
FILE_SCOPE_NAME = re.compile(r"\b(program|g|gr|calls|apply|count|pick|point|turn|(f|fp|p)\d+)\b")
DATA = f"""\
unsigned A[{TEAMS * SIZE}], B[{SIZE}], *Q = B + 2, x = 1, y = 2, n = 5;
struct row r = {{{{1, 2, 3, 4, 5, 6}}}};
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
            if not (self.chance(0.25) and self.parallel_phases(after)):
                self.parallel_loop(after)
        if self.chance(0.1) and runs_once and self.parallel_phases(after, inside=May.FORK | May.SERIALIZE):
            after = replace(after, may=after.may & ~May.SYNC | May.SERIALIZE)
        after = self.statements(after, 3)
        self.observe(scope, after.owned[len(scope.owned) :])

    def limit(self) -> str:
        return self.rng.choice(["", "", " thread_limit(64)", " thread_limit(96)"])

    def one_team(self) -> None:
        with self.braces(f"#pragma omp target {MAP}{self.limit()}\n"):
            self.sequential_part(Scope((N, *DEVICE), may=self.abilities() | May.PRINT))

    def teams(self) -> None:
        """Each team, or each iteration of a distribute loop, owns a slice of A and an element of B."""
        distribute, reduce = self.chance(0.6), self.chance(0.4)
        teams = self.rng.randint(1, TEAMS) if distribute else TEAMS
        directive = "distribute " * distribute + f"num_teams({teams})"
        self.emit(f"#pragma omp target teams {directive} {MAP}{self.limit()}" + " reduction(+ : y)" * reduce)
        # Which team runs an iteration is fixed by the runtime's static schedule.
        with self.braces(f"for (unsigned j = 0; j < {TEAMS}; j++)" if distribute else ""):
            if not distribute:
                self.emit("unsigned j = omp_get_team_num();")
            self.emit(f"unsigned *slice = A + j * {SIZE};")
            counters = [Counter("__atomic_fetch_add(&x, {}, __ATOMIC_RELAXED);")]
            counters += [Counter("y += {};", private=True)] * reduce
            shared = (*GLOBALS, Place.row("r"), N, Place.variable("j"))
            owned = B.element("j"), Place.variable("slice", SIZE)
            scope = Scope(owned, shared, tuple(counters), self.abilities(), repeats=TEAMS)
            self.sequential_part(scope, runs_once=teams == TEAMS)
            if reduce:
                self.emit(f"y += slice[{self.rng.randrange(SIZE)}];")

    def spmd_loop(self) -> None:
        team = Scope((Y, A, B), (*GLOBALS, Place.row("r"), X, N), may=self.abilities()).in_region()
        # No critical sections: they exclude only the threads of one team.
        shares = divide(self.rng, team, "i", SIZE, {"reduction"})
        clauses = " ".join([MAP, "num_teams(2)", *shares.clauses])
        self.emit(f"#pragma omp target teams distribute parallel for {clauses}{self.limit()}")
        with self.braces(f"for (unsigned i = 0; i < {SIZE}; i++)"):
            self.iterations(shares, "i", SIZE)

    def spmd_phases(self) -> None:
        with self.braces(f"#pragma omp target parallel {MAP}\n"):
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


def one_program(seed: int) -> str:
    """Defines `program_SEED()`, and shares no name with the program of any other seed."""
    program = Program(Random(seed))
    program.main()
    lines = [DEVICE_HEAD, *program.definitions, "#pragma omp end declare target\n", *program.lines, ""]
    return FILE_SCOPE_NAME.sub(rf"\1_{seed}", "\n".join(lines))


def generate(seeds: Sequence[int]) -> str:
    """A C file whose output depends on neither the schedule nor the size of a team."""
    main = "int main(void) {\n" + "".join(f"  program_{seed}();\n" for seed in seeds) + "}\n"
    return "\n".join([HEAD, *map(one_program, seeds), main])
