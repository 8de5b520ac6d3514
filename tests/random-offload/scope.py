"""What a piece of generated code may touch and do. These rules keep the programs free of races."""

from dataclasses import dataclass, replace
from enum import Flag, auto
from random import Random

ROW = 6  # elements of a struct row, and of the array that a helper gets


class May(Flag):
    """What is allowed beyond reading and writing."""

    NOTHING = 0
    FORK = auto()  # start a parallel region
    # The runtime mostly fails at a barrier in a region of one thread, and once it has given any thread a
    # state of its own it runs every later region that way. So no SYNC follows a SERIALIZE.
    SYNC = auto()  # start a region that holds barriers
    SERIALIZE = auto()  # nested and if(0) regions, tasks
    PRINT = auto()  # no other thread of the device is running


@dataclass(frozen=True)
class Place:
    """A scalar or an array in memory. Two places overlap only if they have a root in common."""

    text: str
    roots: frozenset[str]
    size: int = 0  # of an array
    type: str = "unsigned"
    targets: tuple["Place", ...] = ()  # what the pointer in `(*pointer)` may be set to

    @staticmethod
    def variable(name: str, size: int = 0, type: str = "unsigned") -> "Place":
        return Place(name, frozenset([name]), size, type)

    @staticmethod
    def row(name: str) -> "Place":
        return Place(f"{name}.v", frozenset([name]), ROW)

    def element(self, index: str | int) -> "Place":
        return Place(f"{self.text}[{index}]", self.roots)

    @property
    def mapped(self) -> bool:
        """Whether it is part of an array that the host maps, and so lies in global memory."""
        return self.roots <= {"A", "B", "slice"}

    @property
    def named(self) -> bool:
        """Whether a data-sharing clause can list it."""
        return self.text.isidentifier() and not self.size


@dataclass(frozen=True)
class Counter:
    """A scalar that several threads add to and none reads."""

    update: str  # a statement with {} for the amount
    private: bool = False  # a thread's copy in a reduction, which inner regions must leave alone


@dataclass(frozen=True)
class Scope:
    """The view of one thread, which nobody disturbs: others write nothing here, and read nothing owned."""

    owned: tuple[Place, ...] = ()
    shared: tuple[Place, ...] = ()  # read only
    counters: tuple[Counter, ...] = ()
    may: May = May.NOTHING
    level: int | None = 0  # enclosing parallel regions; unknown in a helper
    exits: tuple[str, ...] = ()  # statements that leave early
    depth: int = 0
    repeats: int = 1  # about how often this code runs

    def own(self, *places: Place) -> "Scope":
        return replace(self, owned=self.owned + places)

    def read(self, *places: Place) -> "Scope":
        return replace(self, shared=self.shared + places)

    def inner(self, repeats: int = 1) -> "Scope":
        return replace(self, depth=self.depth + 1, repeats=self.repeats * repeats)

    def in_region(self) -> "Scope":
        """The rights of a new team as a whole, still to be divided among its threads."""
        return replace(
            self,
            counters=tuple(counter for counter in self.counters if not counter.private),
            may=May.FORK | May.SERIALIZE if May.SERIALIZE in self.may else May.NOTHING,
            level=None if self.level is None else self.level + 1,
            exits=(),
        )


WORKSHARING = {"critical", "reduction", "lastprivate"}


@dataclass
class Shares:
    """How the iterations of a parallel loop divide what their team owns."""

    each: Scope  # the view of every iteration
    one: list[Place]  # owned by a single iteration as well
    last: list[Place]  # lastprivate
    clauses: list[str]


def divide(rng: Random, team: Scope, index: str, trips: int, ways: set[str]) -> Shares:
    """Picks a few places for a loop to write. `ways` lists how, besides atomically, it may write a scalar."""
    owned, counters, taken = list[Place](), [*team.counters], set[str]()
    shares = Shares(team, [], [], [])
    for place in rng.sample(team.owned, len(team.owned)):
        # Most loops write one array and only read their scalars.
        if place.roots & taken or rng.random() > (0.2 if owned or not place.size else 1):
            continue
        role = rng.choice(["atomic", "one", "one", *sorted(ways)])
        if place.size >= trips:
            owned.append(place.element(rng.choice([index, f"{place.size - 1} - {index}"])))
        elif place.size or role == "one":
            shares.one.append(place)
        elif role in ("atomic", "critical"):
            counters.append(Counter(f"#pragma omp {role}\n{place.text} += {{}};"))
        elif not place.named or place.type != "unsigned":
            continue
        elif place.text == "g" and team.level is None:
            continue  # in a helper, clang makes the private copy of a global and then writes to the original
        elif place.text == "g" and role == "lastprivate":
            continue  # clang can crash on it
        elif role == "reduction":
            operator = rng.choice("+^")
            shares.clauses.append(f"reduction({operator} : {place.text})")
            counters.append(Counter(f"{place.text} {operator}= {{}};", private=True))
        else:
            shares.clauses.append(f"lastprivate({place.text})")
            shares.last.append(place)
        taken |= place.roots
    shared = [place for place in team.owned + team.shared if not place.roots & taken]
    each = replace(team, owned=tuple(owned), shared=tuple(shared), counters=tuple(counters))
    shares.each = each.inner(trips).read(Place.variable(index))
    return shares
