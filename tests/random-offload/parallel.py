"""Parallel regions, and helpers that kernels of either mode may share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from random import Random

from scope import ROW, WORKSHARING, May, Place, Scope, Shares, divide
from sequential import Home, Sequential

PARAMETERS = "(unsigned *c, unsigned *a, unsigned v, unsigned d)"
GLOBALS = (Place.variable("g"), Place.row("gr"))
MAX_CALL_WORK = 3000


@dataclass(frozen=True)
class Helper:
    """A function that owns the scalar `*c` and the array `a`, and calls itself `d` levels deep at most."""

    name: str
    needs: May
    overlapping: bool  # its arguments and the globals may overlap
    globals: bool  # it owns GLOBALS too
    work: int
    private_to: Home | None  # the file of a static one


class Parallel(Sequential):
    def __init__(self, rng: Random) -> None:
        super().__init__(rng)
        self.helpers: list[Helper] = []
        self.prototypes: list[str] = []  # of the functions that both files may call
        self.weights |= {self.parallel_loop: 2, self.call: 2}
        self.allow(self.parallel_phases, weight=1.5)
        self.allow(self.call_indirectly, weight=0.7)
        self.allow(self.set_num_threads, weight=0.3)
        self.allow(self.task)
        self.allow(self.call_pure, self.store_then_reduce, weight=0.5)

    # Regions

    def iterations(self, shares: Shares, index: str, trips: int) -> None:
        for place in shares.last:
            self.emit(f"{place.text} = {self.value(shares.each)};")
        self.block(shares.each)
        if shares.one:
            with self.braces(f"if ({index} == {self.rng.choice([0, 1, trips - 1])})"):
                self.block(shares.each.own(*shares.one), 2)
                self.mix(self.scalar(shares.each, shares.one[0]), self.value(shares.each))

    def trips(self, scope: Scope) -> int:
        return self.rng.choice(
            [ROW, *(p.size for p in scope.owned if p.size and self.has_room(scope, p.size))]
        )

    def shared_loop(self, team: Scope, directive: str, ways: set[str]) -> None:
        index, trips = self.name("i"), self.trips(team)
        shares = divide(self.rng, team, index, trips, ways)
        copies = [place.text for place in shares.each.shared if place.named and place.text != index]
        if copies and directive.startswith("parallel") and self.chance(0.2):
            shares.clauses.append(f"firstprivate({self.rng.choice(copies)})")
        schedule = self.rng.choice(["", "", "schedule(static)", "schedule(static, 1)", "schedule(static, 4)"])
        self.emit(" ".join(filter(None, ["#pragma omp", directive, schedule, *shares.clauses])))
        # With an unsigned counter, the runtime may tell a second thread that it has the last iteration.
        type = "int" if shares.last else "unsigned"
        with self.braces(f"for ({type} {index} = 0; {index} < {trips}; {index}++)"):
            self.iterations(shares, index, trips)

    def strided_loop(self, team: Scope) -> None:
        index, trips = self.name("i"), self.trips(team)
        start, step = f"{index} = omp_get_thread_num()", f"{index} += omp_get_num_threads()"
        with self.braces(f"for (unsigned {start}; {index} < {trips}; {step})"):
            self.iterations(divide(self.rng, team, index, trips, {"critical"}), index, trips)

    def parallel_loop(self, scope: Scope) -> Scope | None:
        if May.FORK not in scope.may or not self.has_room(scope, ROW):
            return None
        directive = "parallel{}"
        if self.chance(0.15):
            threads = self.rng.choice(["1", "2", "5", "32", "40", f"1 + {self.operand(scope)} % 70"])
            directive += f" num_threads({threads})"
        if May.SERIALIZE in scope.may and self.chance(0.15):
            directive += f" if({self.rng.choice(['0', self.condition(scope)])})"
        if self.chance(0.25):
            self.emit("#pragma omp " + directive.format(""))
            self.strided_loop(scope.in_region())
        else:
            self.shared_loop(scope.in_region(), directive.format(" for"), WORKSHARING)
        return scope

    def team_clauses(self) -> str:
        """For a region with barriers. `one` is 1, which is known only at run time."""
        clauses = ""
        if self.chance(0.25):
            # The runtime often fails at a barrier for part of a warp, so those are few.
            threads = self.rng.choice([5, 32, 40, 70, 96] if self.chance(0.25) else [64, 128])
            clauses += f" num_threads({threads}{self.rng.choice(['', ' * one'])})"
        if self.chance(0.1):
            clauses += f" if({'!one' if self.chance(0.1) else 'one'})"
        return clauses

    def store_then_reduce(self, scope: Scope) -> Scope | None:
        """Two regions with nothing between them. The second reads what other warps stored in the first."""
        arrays = [place for place in scope.owned if place.size and self.has_room(scope, place.size)]
        if May.FORK not in scope.may or not arrays:
            return None
        array = max(self.rng.sample(arrays, len(arrays)), key=lambda place: place.size)
        index, total = self.name("i"), self.name("x")
        others = tuple(place for place in scope.owned + scope.shared if not place.roots & array.roots)
        each = replace(scope.in_region(), owned=(), shared=others).read(Place.variable(index))
        loop = f"for (unsigned {index} = 0; {index} < {array.size}; {index}++)"
        self.emit(f"unsigned {total} = 0;\n#pragma omp parallel for")
        with self.braces(loop):
            self.mix(array.element(index), self.value(each))
        clauses = self.team_clauses() if May.SYNC in scope.may else ""
        self.emit(f"#pragma omp parallel for reduction(+ : {total}){clauses}")
        with self.braces(loop):
            opposite = array.element(f"{array.size - 1} - {index}").text
            if array.mapped and self.chance(0.25):
                # The runtime's barrier keeps even a load that is not volatile behind the stores.
                kind = self.rng.choice(["", "volatile"])
                self.emit(f"unsigned loaded;\nLOAD_GLOBAL({kind}, loaded, &{opposite});")
                opposite = "loaded"
            self.emit(f"{total} += {opposite} * ({index} + 1);")
        self.work += 2 * array.size * scope.repeats
        self.mix(self.cell(scope), total)
        return scope.own(Place.variable(total))

    def parallel_phases(self, scope: Scope, inside: May = May.NOTHING) -> Scope | None:
        if May.SYNC not in scope.may or not self.has_room(scope, ROW):
            return None
        self.emit("#pragma omp parallel" + self.team_clauses())
        with self.braces():
            self.phases(replace(scope.in_region(), may=inside))
        return scope

    def phases(self, team: Scope) -> None:
        """Code that every thread of a team runs. Each phase ends in a barrier."""
        for _ in range(self.rng.randint(2, 3) if self.fuel > 0 else 1):
            self.fuel -= 1
            team = self.phase(team)

    def phase(self, team: Scope) -> Scope:
        kinds = ["for", "for", "nowait", "strided", "single", "one thread", "snapshot", "barrier"]
        kind = self.rng.choice(kinds + ["repeat", "orphan"] * self.has_room(team, 2 * ROW))
        if kind == "for":
            self.shared_loop(team, "for", WORKSHARING)
            return team
        if kind == "single":
            with self.braces("#pragma omp single\n"):
                self.block(team.inner())
            return team
        if kind == "nowait":
            self.shared_loop(team, "for nowait", WORKSHARING - {"lastprivate"})
        elif kind == "strided":
            self.strided_loop(team)
        elif kind == "one thread":
            last = "if (omp_get_thread_num() == omp_get_num_threads() - 1)"
            with self.braces(self.rng.choice(["#pragma omp masked\n", "#pragma omp single nowait\n", last])):
                self.block(team.inner())
        elif kind == "orphan":
            self.call_as_team(team)
        elif kind != "barrier":
            copy = Place.variable(self.name("s"))
            self.emit(f"unsigned {copy.text} = {self.value(team)};\n#pragma omp barrier")
            team = team.read(copy)
            if kind == "repeat":
                with self.braces(f"for (unsigned round = 0; round < {copy.text} % 3; round++)"):
                    self.phases(team.inner(2))
            return team
        self.emit("#pragma omp barrier")
        return team

    def set_num_threads(self, scope: Scope) -> Scope | None:
        # Inside a region it gives the thread a state of its own.
        if not scope.may & (May.SYNC | May.SERIALIZE):
            return None
        self.emit(f"omp_set_num_threads({self.rng.choice([64, 128])});")
        return scope

    def task(self, scope: Scope) -> Scope | None:
        # PRINT rules out the body of a teams construct, which cannot hold a task.
        if May.SERIALIZE | May.PRINT not in scope.may or not self.has_room(scope):
            return None
        with self.braces("#pragma omp task default(shared)\n"):
            self.assign(scope)
        self.emit("#pragma omp taskwait")
        return scope

    # Helpers

    @contextmanager
    def definition(self, head: str, home: Home, wrapper: str = "{}") -> Iterator[None]:
        caller = self.lines, self.home
        self.lines, self.home = [], home
        with self.braces(head):
            yield
        self.define(wrapper.format("\n".join(self.lines)))
        self.lines, self.home = caller

    def parameters(self, caller: Scope, may: May, overlapping: bool) -> Scope:
        common = frozenset(["g", "gr"] if overlapping else [])
        owned = Place("(*c)", common | {"c"}), Place("a", common | {"a"}, ROW)
        shared = Place.variable("v"), Place.variable("d")
        return Scope(owned, shared, may=may, level=None, depth=caller.depth + 1, repeats=caller.repeats)

    def new_helper(self, caller: Scope) -> Helper:
        name, work = self.name("f"), self.work
        needs = May.NOTHING
        for ability in caller.may:
            needs |= ability if self.chance(0.65) else May.NOTHING
        overlapping, globals = self.chance(0.5), self.owns_globals(caller) and self.chance(0.3)
        scope = self.parameters(caller, needs, overlapping).own(*GLOBALS * globals)
        scope = replace(scope, exits=("return v + 1;",))
        linkages = ["static"] * 4 + ["static __attribute__((noinline))"] + ["extern"] * 3
        linkage = "__attribute__((weak))" if self.chance(0.08) else self.rng.choice(linkages)
        home, static = self.home, linkage.startswith("static")
        if not static:
            home = self.rng.choice([Home.FIRST, Home.SECOND, Home.SECOND])
            self.prototypes.append(f"{linkage} helper {name};")
        wrapper = "{}"
        if not needs & ~May.PRINT and self.chance(0.3):
            wrapper = "#pragma omp begin assumes no_parallelism\n{}\n#pragma omp end assumes"
        with self.definition(f"{linkage} unsigned {name}{PARAMETERS}", home, wrapper):
            scope = self.statements(scope, 3)
            if self.chance(0.3):
                scope = self.recurse(scope, name)
            self.emit(f"return {self.value(scope)};")
        work, self.work = (self.work - work) // caller.repeats * 3, work
        self.helpers.append(Helper(name, needs, overlapping, globals, work, home if static else None))
        return self.helpers[-1]

    def recurse(self, scope: Scope, name: str) -> Scope:
        local = Place.variable(self.name("x"))
        self.emit(f"unsigned {local.text} = {self.value(scope)};")
        cell = self.rng.choice(["c", f"&{local.text}"])
        self.emit(f"if (d) v += {name}({cell}, a, {self.value(scope)}, d - 1);")
        return self.statements(scope.own(local), 2)

    @staticmethod
    def owns_globals(scope: Scope) -> bool:
        return all(place in scope.owned for place in GLOBALS)

    def helper(self, scope: Scope) -> Helper:
        fitting = [
            helper
            for helper in self.helpers
            if helper.needs in scope.may
            and helper.private_to in (None, self.home)
            and (not helper.globals or self.owns_globals(scope))
            and helper.work * scope.repeats <= MAX_CALL_WORK
        ]
        helper = self.rng.choice(fitting) if fitting and self.chance(0.6) else self.new_helper(scope)
        self.work += helper.work * scope.repeats
        return helper

    def arguments(self, scope: Scope, callees: list[Helper]) -> tuple[Scope, str]:
        """Declares new places where no old ones fit."""
        avoid = {"g", "gr"} if any(f.globals and not f.overlapping for f in callees) else set()
        arrays = [place for place in scope.owned if place.size and not place.roots & avoid]
        if not arrays:
            scope = self.declare_array(scope)
            arrays = [scope.owned[-1]]
        array = self.recent(arrays)
        avoid |= set() if all(f.overlapping for f in callees) else array.roots
        cell = self.addressable(scope)
        if not cell or cell.roots & avoid:
            cell = Place.variable(self.name("x"))
            self.emit(f"unsigned {cell.text} = {self.value(scope)};")
            scope = scope.own(cell)
        offset = self.rng.randint(0, array.size - ROW)
        depth = self.rng.choice(["0", "1", "2", f"{self.operand(scope)} % 3"])
        return scope, f"&{cell.text}, {array.text} + {offset}, {self.value(scope)}, {depth}"

    def result(self, scope: Scope, call: str) -> Scope:
        if self.chance(0.3):
            self.emit(f"{call};")
            return scope
        place = Place.variable(self.name("x"))
        self.emit(f"unsigned {place.text} = {call};")
        return scope.own(place)

    def call(self, scope: Scope) -> Scope | None:
        if not self.has_room(scope):
            return None
        helper = self.helper(scope)
        scope, arguments = self.arguments(scope, [helper])
        return self.result(scope, f"{helper.name}({arguments})")

    def call_indirectly(self, scope: Scope) -> Scope | None:
        if not self.has_room(scope):
            return None
        first, second = self.helper(scope), self.helper(scope)
        scope, arguments = self.arguments(scope, [first, second])
        choice = f"({self.condition(scope)} ? {first.name} : {second.name})"
        name, form = self.name("fp"), self.rng.choice(["choice", "argument", "volatile", "table"])
        if form == "argument":
            return self.result(scope, f"apply({choice}, {arguments})")
        if form == "volatile":
            self.emit(f"helper *volatile {name} = {choice};")
            choice = name
        elif form == "table":
            qualifier = self.rng.choice(["", "const"])
            self.define(f"helper *{qualifier} {name}[] = {{{first.name}, {second.name}}};")
            choice = f"{name}[{self.operand(scope)} % 2]"
        return self.result(scope, f"{choice}({arguments})")

    def call_pure(self, scope: Scope) -> Scope | None:
        """A function of the second file that writes no memory, and yet may hold a region."""
        arrays = [p for p in scope.owned + scope.shared if p.size and self.has_room(scope, p.size)]
        if not arrays:
            return None
        array, name = self.rng.choice(arrays), self.name("f")
        forks = May.FORK in scope.may and self.chance(0.7)
        head = f"__attribute__((pure)) unsigned {name}(const unsigned *a, unsigned size, unsigned v)"
        self.prototypes.append(f"{head};")
        with self.definition(head, Home.SECOND if forks else Home.LEAF):
            self.emit("unsigned sum = 0;" + "\n#pragma omp parallel for reduction(+ : sum)" * forks)
            self.emit(f"for (unsigned i = 0; i < size; i++) sum += a[i] * (i {self.rng.choice('+^')} v);")
            self.emit("return sum;")
        self.work += array.size * scope.repeats
        return self.result(scope, f"{name}({array.text}, {array.size}, {self.value(scope)})")

    def call_as_team(self, team: Scope) -> None:
        """Every thread calls a function that holds barriers."""
        arrays, cell = [place for place in team.owned if place.size], self.addressable(team)
        if not arrays or not cell:
            return
        name = self.name("f")
        head, home = f"static void {name}{PARAMETERS}", self.home
        if self.chance(0.3):
            head, home = head.removeprefix("static "), Home.SECOND
            self.prototypes.append(f"{head};")
        with self.definition(head, home):
            self.phases(self.parameters(team, team.may, overlapping=True))
        self.emit(f"{name}(&{cell.text}, {self.recent(arrays).text}, {self.rng.randrange(9)}, 0);")
