"""Finds the smallest change of releases that moves one library, and leaves the others fitting it."""

import heapq
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import count, permutations

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from ftlog.diagnosis.releases.catalog import Catalog
from ftlog.diagnosis.releases.facts import EXISTS
from ftlog.diagnosis.releases.installation import Installed, all_installed, version_of
from ftlog.run.settings import Settings

# Costs, where moving one library costs 1. Compiled extensions depend on torch's release, and scripts on transformers'.
_HEAVY = {"torch": 8, "torchvision": 2, "transformers": 1.7}
_MONTH_MOVED, _MAJOR_MOVED, _EARLY_PATCH = 0.05, 0.6, 0.3
# How far a library moves that only follows the others matters little.
_FOLLOWER = 0.3
# Nobody tested a release with what came after it, and the index sees no change of behaviour.
_MONTH_UNTESTED, _MOST_MONTHS = 0.12, 8
_MISFIT_LEFT, _UNWANTED = 2.5, 4
_MOST_STEPS = 400

Moves = dict[str, int]


@dataclass(frozen=True)
class Plan:
    requirements: tuple[str, ...]
    cost: float = 0


@dataclass(frozen=True)
class Solver:
    installed: Mapping[str, Installed]
    # Of a library, the releases that have what the script takes from it, and that packages outside the index allow.
    wanted: Mapping[str, int] = field(default_factory=dict)
    python: Version | None = None
    # For a library that moves and one that it takes from: the other's series must begin fewer months later than this.
    months_ahead: Mapping[tuple[str, str], int] = field(default_factory=dict)

    def plan(self, name: str, good: int, partner: str = "") -> Plan | None:
        """Moves `name` to a good release. `partner` is the library that it clashed with."""
        order = count()
        queue: list[tuple[float, int, Moves, frozenset[tuple[str, str]]]] = []

        def offer(moves: Moves, left: frozenset[tuple[str, str]]) -> None:
            cost = self._cost(moves, {name, partner}) + _MISFIT_LEFT * len(left)
            heapq.heappush(queue, (cost, next(order), moves, left))

        for position in self._candidates(name, good):
            offer({name: position}, frozenset())
        for _ in range(_MOST_STEPS):
            if not queue:
                break
            cost, _, moves, left = heapq.heappop(queue)
            if not (pair := next((each for each in self._conflicts(moves) if each not in left), None)):
                return Plan(self._pins(moves), cost)
            for other in {*pair} - {*moves}:
                tried = (moves | {other: at} for at in self._candidates(other, -1))
                fitting = [each for each in tried if self._fits(*pair, each)]
                for each in heapq.nsmallest(3, fitting, lambda each: self._cost(each, {name, partner})):
                    offer(each, left)
            # What does not fit may lie in a file that the run never imports. But pip insists on a requirement.
            if self._is_allowed(*pair, moves):
                offer(moves, left | {pair})
        return None

    def newest(self, required: Mapping[str, int]) -> Plan | None:
        """Moves each library to the newest of its required releases, and then back until all fit."""
        moves: Moves = {}
        for name, good in required.items():
            if name not in self.installed:
                return None
            if not self.installed[name].among(good):
                if (at := max(self._candidates(name, good), default=None)) is None:
                    return None
                moves[name] = at
        goals = {*moves}
        left: set[tuple[tuple[str, str], int, int]] = set()

        def placed(pair: tuple[str, str]) -> tuple[tuple[str, str], int, int]:
            return pair, self._at(pair[0], moves), self._at(pair[1], moves)

        while pair := next((each for each in self._conflicts(moves) if placed(each) not in left), None):
            ways = [(name, self._giving_way(name, pair, moves, required.get(name, -1))) for name in pair]
            # A goal, or a library that much depends on, goes back only if the other cannot give way.
            ranked = [
                (name in goals, _HEAVY.get(name, 1), self._cost(way, goals), name, way) for name, way in ways if way
            ]
            if ranked:
                moves = min(ranked)[-1]
            elif self._is_allowed(*pair, moves) and ("torch" in pair or self._is_served(*pair, moves)):
                left.add(placed(pair))  # pip does not insist on an extra's bounds
            else:
                return None
        return Plan(self._pins(moves), self._cost(moves, goals))

    def _giving_way(self, name: str, pair: tuple[str, str], moves: Moves, good: int) -> Moves | None:
        """The newest release that ends the pair's conflict. What has moved only goes back, so the search ends."""
        # What is imported from torch varies with the hardware and the build, so only a requirement moves it.
        if "torch" in pair and self._is_allowed(*pair, moves):
            return None
        earlier = (1 << moves[name]) - 1 if name in moves else -1
        tried = (moves | {name: at} for at in sorted(self._candidates(name, good & earlier), reverse=True))
        return next((each for each in tried if self._fits(*pair, each)), None)

    def _pins(self, moves: Moves) -> tuple[str, ...]:
        return tuple(f"{name}=={self._version(name, moves)}" for name in moves)

    def _library(self, name: str) -> Catalog:
        return self.installed[name].library

    def _at(self, name: str, moves: Moves) -> int:
        return moves[name] if name in moves else self.installed[name].position

    def _version(self, name: str, moves: Moves) -> Version:
        return self._library(name).releases[moves[name]].version if name in moves else self.installed[name].version

    def _candidates(self, name: str, good: int) -> Iterator[int]:
        for at, release in enumerate(self._library(name).releases):
            is_other = good >> at & 1 and release.version != self.installed[name].version
            if is_other and (not self.python or _allows(release.python, self.python)):
                yield at

    def _conflicts(self, moves: Moves) -> Iterator[tuple[str, str]]:
        """Each library, with one that it takes from, where the moves leave the two at odds."""
        for user, used in permutations(self.installed, 2):
            is_touched = user in moves or used in moves
            # What was at odds before and did no harm is not this change's business.
            if is_touched and not self._fits(user, used, moves) and (user in moves or self._fits(user, used, {})):
                yield user, used

    def _is_allowed(self, user: str, used: str, moves: Moves) -> bool:
        bounds = declared(self._library(user), self._at(user, moves), used, "requires")
        return all(_allows(each, self._version(used, moves)) for each in bounds)

    def _fits(self, user: str, used: str, moves: Moves) -> bool:
        library, at = self._library(user), self._at(user, moves)
        return self._is_served(user, used, moves) and not breaks(library, at, used, self._version(used, moves))

    def _is_served(self, user: str, used: str, moves: Moves) -> bool:
        library, at = self._library(user), self._at(user, moves)
        if user in moves and (user, used) in self.months_ahead:
            began = _series_began(self._library(used), self._at(used, moves))
            if began - library.month(at) >= self.months_ahead[user, used]:
                return False
        return bool(_serving(library, at, self._library(used)) >> self._at(used, moves) & 1)

    def _cost(self, moves: Moves, clashing: set[str]) -> float:
        cost = 0.0
        for name, at in moves.items():
            library, now = self._library(name), self.installed[name]
            version, following = library.releases[at].version, library.releases[at + 1 : at + 2]
            cost += _HEAVY.get(name, 1) + _MAJOR_MOVED * (version.major != now.version.major)
            months = abs(library.month(at) - library.month(now.position)) * (1 if name in clashing else _FOLLOWER)
            cost += _MONTH_MOVED * months + abs(at - now.position) / 1000
            cost += _EARLY_PATCH * any(each.version.release[:2] == version.release[:2] for each in following)
            cost += _UNWANTED * (not self.wanted.get(name, -1) >> at & 1)
        for user, used in permutations(clashing & {*self.installed}, 2):
            if takes_from(self._library(user), self._library(used)):
                ahead = self._library(used).month(self._at(used, moves))
                ahead -= self._library(user).month(self._at(user, moves))
                cost += _MONTH_UNTESTED * min(max(ahead, 0), _MOST_MONTHS)
        return cost


def solver_for(settings: Settings, taken: Mapping[str, int]) -> Solver:
    """For a run's releases. `taken` holds those that have what its script takes from each library."""
    wanted = dict(taken)
    libraries, python = all_installed(settings), version_of(settings, "python")
    for line in settings.get("seen.required_by_others", ()):
        with suppress(ValueError):  # in the requirement, or in its marker
            other = Requirement(line)
            own = libraries.get(canonicalize_name(other.name))
            where = (
                {"python_version": f"{python.major}.{python.minor}", "python_full_version": str(python)}
                if python
                else {}
            )
            if own and own.version in other.specifier and (not other.marker or other.marker.evaluate(where)):
                wanted[own.library.name] = wanted.get(own.library.name, -1) & own.library.within(str(other.specifier))
    return Solver(libraries, wanted, python)


def declared(library: Catalog, position: int, other: str, table: str) -> list[str]:
    return [bounds for bounds, mask in library.names(table, other).items() if mask >> position & 1]


def breaks(library: Catalog, position: int, other: str, version: Version) -> str:
    """The bounds that a release declares on another library, if the version is outside them."""
    required, optional = (declared(library, position, other, table) for table in ("requires", "supports"))
    if broken := [bounds for bounds in required if not _allows(bounds, version)]:
        return broken[0]
    bounded = [bounds for bounds in optional if bounds != EXISTS]
    return "" if required or not bounded or any(_allows(bounds, version) for bounds in bounded) else bounded[0]


@cache
def _allows(bounds: str, version: Version) -> bool:
    return bounds == EXISTS or SpecifierSet(bounds).contains(version, prereleases=True)


def _series_began(library: Catalog, position: int) -> int:
    series = library.releases[position].version.release[:2]
    return library.month(next(at for at, each in enumerate(library.releases) if each.version.release[:2] == series))


def takes_from(user: Catalog, used: Catalog) -> bool:
    return bool(_needs(user, used) or user.names("requires", used.name) or user.names("supports", used.name))


@cache
def _needs(user: Catalog, used: Catalog) -> list[tuple[int, int]]:
    """For each name that one library imports from the other: its releases that do, and the other's that have it."""
    modules = (module for module in user.owners("needs") if module.partition(".")[0] == used.module)
    pairs = ((mask, used.offering(each, name)) for each in modules for name, mask in user.names("needs", each).items())
    return [(taking, having) for taking, having in pairs if having]


@cache
def _serving(user: Catalog, position: int, used: Catalog) -> int:
    """The releases that have all that this release of `user` imports from them."""
    mask = used.everywhere
    for taking, having in _needs(user, used):
        mask &= having if taking >> position & 1 else -1
    return mask or used.everywhere  # some file of it is broken with every release, so imports show nothing
