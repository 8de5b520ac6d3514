"""Expressions and statements that one thread runs. All arithmetic is unsigned, so none is undefined."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import count
from random import Random

from scope import ROW, May, Place, Scope

# Writes a statement and returns the scope after it, or writes nothing and returns None if none fits.
Kind = Callable[[Scope], Scope | None]
MAX_DEPTH = 4
MAX_REPEATS = 300
# For whole x below 32, 100.5 + 100 * f(x) is over 0.001 from a whole number: more than any library's error.
MATH = ["sin", "cos", "sinf", "cosf", "sqrt", "log1p", "tanh"]


class Home(Enum):
    """The file that a definition goes to."""

    FIRST = auto()  # with the kernels
    SECOND = auto()
    LEAF = auto()  # the second file too; needs nothing else, not even the device runtime


@dataclass(frozen=True)
class Definition:
    text: str
    home: Home


class Sequential:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.lines: list[str] = []
        self.definitions: list[Definition] = []  # at file scope
        self.home = Home.FIRST  # of the function that is being written
        self.numbers = count()
        self.fuel = 0  # statements left before blocks shrink to one plain statement
        self.work = 0  # about how many statements run
        self.weights: dict[Kind, float] = {self.assign: 4, self.declare: 3, self.add_to_counter: 2}
        self.allow(self.declare_array, self.declare_pointer, self.atomic)
        self.allow(self.redirect, self.copy, weight=2)
        self.allow(self.branch, self.switch, self.loop, self.leave, self.print)
        self.allow(self.heap, weight=0.5)
        self.allow(self.math, self.assembly, self.assembly_load, weight=0.7)

    def allow(self, *kinds: Kind, weight: float = 1) -> None:
        """Each program leaves out some kinds of statement, so that the others meet more often."""
        self.weights |= {kind: weight * self.rng.choice([0, 0, 1, 1, 2]) for kind in kinds}

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def emit(self, text: str) -> None:
        self.lines += text.split("\n")

    def define(self, text: str) -> None:
        self.definitions.append(Definition(text, self.home))

    @contextmanager
    def braces(self, head: str = "", tail: str = "") -> Iterator[None]:
        self.emit(f"{head} {{".lstrip())
        start = len(self.lines)
        yield
        self.lines[start:] = ["  " + line for line in self.lines[start:]]
        self.emit("}" + tail)

    # Expressions

    def recent(self, places: Sequence[Place]) -> Place:
        """Any place, but more often one that was declared nearby."""
        return self.rng.choice(places[-3:] if self.chance(0.4) else places)

    def scalar(self, scope: Scope, place: Place) -> Place:
        if not place.size:
            return place
        if self.chance(0.3):
            return place.element(f"{self.operand(scope)} % {place.size}")
        return place.element(self.rng.randrange(place.size))

    def cell(self, scope: Scope) -> Place:
        return self.scalar(scope, self.recent(scope.owned))

    def addressable(self, scope: Scope) -> Place | None:
        """An owned `unsigned` whose address stays the same."""
        places = [place for place in scope.owned if place.type == "unsigned"]
        if not places:
            return None
        place = self.recent(places)
        return place.element(self.rng.randrange(place.size)) if place.size else place

    def query(self, scope: Scope) -> str:
        """A runtime query whose answer does not depend on the number of teams or threads."""
        of_team = self.rng.choice(["omp_get_thread_num()", "omp_get_num_threads()"])
        queries = ["omp_get_level()", "(omp_get_team_num() < omp_get_num_teams())"]
        queries += ["(omp_get_thread_num() < omp_get_num_threads())", "omp_get_team_size(0)"]
        queries += [f"(omp_get_level() == 1 ? 7 : {of_team})" if scope.level in (None, 1) else of_team] * 2
        queries += ["omp_in_parallel()"] if scope.level == 0 else []
        return f"(unsigned){self.rng.choice(queries)}"

    def operand(self, scope: Scope) -> str:
        roll = self.rng.random()
        if roll < 0.06:
            return self.query(scope)
        if roll < 0.2:
            return f"{self.rng.randrange(100)}u"
        place = self.recent(scope.shared + scope.owned)
        if place.targets and self.chance(0.3):
            return f"(unsigned)(&{place.text} == &{place.targets[0].text})"
        cast = "" if place.type == "unsigned" else "(unsigned)"
        return cast + self.scalar(scope, place).text

    def value(self, scope: Scope) -> str:
        forms = ["{}", "{} + {}", "{} * 5 + {}", "({} ^ {}) + 1", "{} - {} * 3", "({} >> 3) + {}"]
        form = self.rng.choice([*forms, "({} & 1 ? {} : {})"])
        return form.format(*(self.operand(scope) for _ in range(form.count("{}"))))

    def condition(self, scope: Scope) -> str:
        return f"({self.value(scope)}) % {self.rng.choice([2, 3, 3, 5])}"

    # Blocks

    def statement(self, scope: Scope) -> Scope:
        self.fuel -= 1
        self.work += scope.repeats
        if not scope.owned:
            return self.declare(scope)
        while self.fuel > 0:
            [kind] = self.rng.choices([*self.weights], [*self.weights.values()])
            if after := kind(scope):
                return after
        return self.assign(scope)

    def statements(self, scope: Scope, most: int) -> Scope:
        for _ in range(self.rng.randint((most + 1) // 2, most) if self.fuel > 0 else 1):
            scope = self.statement(scope)
        return scope

    def observe(self, outer: Scope, places: Sequence[Place]) -> None:
        """Makes places that are about to die count towards the output."""
        for place in places:
            ends = [place.element(0), place.element(place.size - 1)] if place.size else [place]
            value = " + ".join(end.text for end in ends)
            if outer.owned:
                self.mix(self.cell(outer), value)
            elif outer.counters:
                self.emit(self.rng.choice(outer.counters).update.format(value))

    def block(self, scope: Scope, most: int = 3) -> None:
        after = self.statements(scope, most)
        self.observe(scope, [place for place in after.owned[len(scope.owned) :] if self.chance(0.8)])

    def has_room(self, scope: Scope, repeats: int = 1) -> bool:
        return scope.depth < MAX_DEPTH and scope.repeats * repeats <= MAX_REPEATS

    # Declarations

    def declare(self, scope: Scope) -> Scope:
        type = self.rng.choice(["unsigned"] * 6 + ["unsigned long", "unsigned char"])
        place = Place.variable(self.name("x"), type=type)
        self.emit(f"{type} {place.text} = {self.value(scope)};")
        return scope.read(place) if scope.owned and self.chance(0.3) else scope.own(place)

    def declare_array(self, scope: Scope) -> Scope:
        name = self.name("t")
        if self.chance(0.5):
            rows = self.rows(scope.owned + scope.shared)
            start = self.rng.choice(rows) if rows else f"{{{{1, {self.value(scope)}, 3}}}}"
            if rows and self.chance(0.4):
                start = f"turn({start})"
            self.emit(f"struct row {name} = {start};")
            return scope.own(Place.row(name))
        self.emit(f"unsigned {name}[{ROW}] = {{{self.value(scope)}, 2, {self.value(scope)}}};")
        return scope.own(Place.variable(name, ROW))

    def declare_pointer(self, scope: Scope) -> Scope | None:
        first, second = self.addressable(scope), self.addressable(scope)
        if not first or not second:
            return None
        name = self.name("p")
        condition, one, other = self.condition(scope), f"&{first.text}", f"&{second.text}"
        starts = [one, f"{condition} ? {one} : {other}", f"pick({condition}, {one}, {other})"]
        start = self.rng.choice([*starts, *starts, f"(unsigned *)((unsigned long){one} & ~3ul)"])
        if scope.level == 0 and May.PRINT in scope.may and self.chance(0.3):
            self.define(f"static unsigned *{name};")
            self.emit(f"{name} = {start};")
        else:
            self.emit(f"unsigned *{name} = {start};")
        return scope.own(Place(f"(*{name})", first.roots | second.roots | {name}, targets=(first, second)))

    def heap(self, scope: Scope) -> Scope | None:
        if not self.has_room(scope):
            return None
        place = Place.variable(self.name("h"), ROW)
        with self.braces():
            self.emit(f"unsigned *{place.text} = malloc({ROW} * sizeof(unsigned));")
            self.emit(f"for (unsigned k = 0; k < {ROW}; k++) {place.text}[k] = k + {self.operand(scope)};")
            self.block(scope.inner().own(place))
            self.observe(scope, [place])
            self.emit(f"free({place.text});")
        return scope

    # Math and assembly, through the macros of prelude.h

    def math(self, scope: Scope) -> Scope:
        function, name = self.rng.choice(MATH), self.name("x")
        argument = f"({'float' if function.endswith('f') else 'double'})({self.operand(scope)} % 32)"
        self.emit(f"unsigned {name} = 100.5 + 100 * MATH({function}, {argument});")
        return scope.own(Place.variable(name))

    def assembly(self, scope: Scope) -> Scope:
        if self.chance(0.1):
            self.emit("OBSCURE();")
            return scope
        name, kind = self.name("x"), self.rng.choice(["", "volatile"])
        macro, inputs = self.rng.choice([("MOVE", 1), ("XOR", 2), ("ADD", 2)])
        operands = ", ".join(self.operand(scope) for _ in range(inputs))
        self.emit(f"unsigned {name};\n{macro}({kind}, {name}, {operands});")
        return scope.own(Place.variable(name))

    def assembly_load(self, scope: Scope) -> Scope | None:
        # LLVM may move assembly that is not volatile past the thread's own stores, so that reads a table.
        if self.chance(0.3):
            macro, kind, cell = "LOAD_GLOBAL", "", f"table[{self.operand(scope)} % {ROW}]"
        else:
            arrays = [place for place in scope.owned + scope.shared if place.size]
            place = self.rng.choice(arrays) if arrays and self.chance(0.6) else self.addressable(scope)
            if not place:
                return None
            macro = "LOAD_GLOBAL" if place.mapped else "LOAD"
            kind, cell = "volatile", self.scalar(scope, place).text
        name = self.name("x")
        self.emit(f"unsigned {name};\n{macro}({kind}, {name}, &{cell});")
        return scope.own(Place.variable(name))

    # Effects

    def mix(self, cell: Place, value: str) -> None:
        self.emit(f"{cell.text} = {cell.text} * 31 + ({value});")

    def assign(self, scope: Scope) -> Scope:
        if self.chance(0.4):
            self.mix(self.cell(scope), self.value(scope))
        else:
            self.emit(f"{self.cell(scope).text} {self.rng.choice(['=', '+=', '^='])} {self.value(scope)};")
        return scope

    def add_to_counter(self, scope: Scope) -> Scope | None:
        if not scope.counters:
            return None
        self.emit(self.rng.choice(scope.counters).update.format(self.value(scope)))
        return scope

    def redirect(self, scope: Scope) -> Scope | None:
        pointers = [place for place in scope.owned if place.targets]
        if not pointers:
            return None
        pointer = self.rng.choice(pointers)
        form = self.rng.choice(["{} = &{};", "{} = &{};", "point(&{}, &{});"])
        self.emit(form.format(pointer.text[2:-1], self.rng.choice(pointer.targets).text))
        return scope

    @staticmethod
    def rows(places: Sequence[Place]) -> list[str]:
        return [place.text.removesuffix(".v") for place in places if place.text.endswith(".v")]

    def copy(self, scope: Scope) -> Scope | None:
        arrays = [place for place in scope.owned if place.size]
        if not arrays:
            return None
        to = self.recent(arrays)
        source = self.rng.choice(arrays + [place for place in scope.shared if place.size])
        size = f"{self.rng.randint(2, ROW - 1)} * sizeof(unsigned)"
        if len(pair := self.rows([to, source])) == 2:
            self.emit(f"{pair[0]} = {pair[1]};")
        elif self.chance(0.2):
            self.emit(f"__builtin_memset({to.text} + 1, {self.operand(scope)} & 255, {size});")
        else:
            function = "memmove" if to.roots & source.roots else "memcpy"
            self.emit(f"__builtin_{function}({to.text} + 1, {source.text}, {size});")
        return scope

    def atomic(self, scope: Scope) -> Scope | None:
        if not (cell := self.addressable(scope)):
            return None
        old, value = self.name("x"), self.value(scope)
        if self.chance(0.3):
            self.emit(f"unsigned {old} = {cell.text} & ~{self.rng.randrange(2)}u;")
            order = "__ATOMIC_RELAXED, __ATOMIC_RELAXED"
            self.emit(f"__atomic_compare_exchange_n(&{cell.text}, &{old}, {value}, 0, {order});")
        else:
            operation = self.rng.choice(["fetch_add", "fetch_xor", "exchange_n"])
            order = self.rng.choice(["__ATOMIC_RELAXED", "__ATOMIC_SEQ_CST"])
            self.emit(f"unsigned {old} = __atomic_{operation}(&{cell.text}, {value}, {order});")
        return scope.own(Place.variable(old))

    def print(self, scope: Scope) -> Scope | None:
        if May.PRINT not in scope.may:
            return None
        self.emit(f'printf("{self.name("at")} %u\\n", {self.value(scope)});')
        return scope

    # Control flow

    def branch(self, scope: Scope) -> Scope | None:
        if not self.has_room(scope):
            return None
        for head in [f"if ({self.condition(scope)})", "else"][: self.rng.randint(1, 2)]:
            with self.braces(head):
                self.block(scope.inner())
        return scope

    def switch(self, scope: Scope) -> Scope | None:
        if not self.has_room(scope):
            return None
        with self.braces(f"switch (({self.value(scope)}) % 3)"):
            for label in ("case 0:", "case 1:", "default:"):
                with self.braces(label, self.rng.choice(["", " break;", " break;"])):
                    self.block(scope.inner(), 1)
        return scope

    def loop(self, scope: Scope) -> Scope | None:
        if not self.has_room(scope, 3):
            return None
        k = self.name("k")
        # The second bound is read again after each round, which may have changed it.
        bound = self.rng.choice(["2", "3", f"1 + {self.operand(scope)} % 3"])
        inner = replace(scope.inner(3), exits=(*scope.exits, "break;", "continue;"))
        with self.braces(f"for (unsigned {k} = 0; {k} < {bound}; {k}++)"):
            self.block(inner.read(Place.variable(k)))
        return scope

    def leave(self, scope: Scope) -> Scope | None:
        if not scope.exits:
            return None
        self.emit(f"if (!({self.condition(scope)})) {self.rng.choice(scope.exits)}")
        return scope
