"""An entity is a name and a scope: `web` in staging is not `web` in production."""

import re
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, fields
from fnmatch import translate
from functools import lru_cache

_SYNONYMS = {
    "prod": "production",
    "prd": "production",
    "stage": "staging",
    "stg": "staging",
    "dev": "development",
    "preproduction": "preprod",
    "nonproduction": "nonprod",
}
# A word in a cluster's or namespace's name is weaker evidence than a label: the cluster `test` may well run `qa`.
_MAY_BE = {
    "production": {"production"},
    "staging": {"staging"},
    "preprod": {"staging"},
    "development": {"development"},
    "test": {"test"},
    "qa": {"test"},
    "uat": {"test"},
    "nonprod": {"staging", "development", "test"},
}
_WORD = re.compile(r"(?:(?:pre|non)[-_]?)?[a-z]+")


@dataclass(frozen=True, slots=True, order=True)
class Scope:
    """Where an entity runs. An empty field is unknown."""

    account: str = ""
    region: str = ""
    cluster: str = ""
    namespace: str = ""
    environment: str = ""

    def __bool__(self) -> bool:
        return any(self.values())

    def __str__(self) -> str:
        """What tells this deployment from others in the same account and Region, such as `prod/shop`."""
        return "/".join(dict.fromkeys(filter(None, (self.environment, self.cluster, self.namespace))))

    def values(self) -> tuple[str, ...]:
        return self.account, self.region, self.cluster, self.namespace, self.environment

    def conflicts(self, other: "Scope") -> frozenset[str]:
        """The names of the fields in which the two are known to differ."""
        return _conflicts(self, other)

    def agrees_with(self, other: "Scope") -> bool:
        return not _conflicts(self, other)

    def environment_only(self) -> "Scope":
        """Its environment, whether that is given or follows from the name of its cluster or namespace."""
        return Scope(environment=self.environment or _implied_environment(self))

    def filled_from(self, other: "Scope") -> "Scope":
        return Scope(*(own or others for own, others in zip(self.values(), other.values(), strict=True)))


@dataclass(frozen=True, slots=True, order=True)
class Entity:
    name: str
    scope: Scope = Scope()

    @property
    def qualified_name(self) -> str:
        """With every part of its scope, in the form that `is_named` reads."""
        return "@".join([self.name, *(part for part in self.scope.values() if part and "@" not in part)])

    def is_named(self, text: str) -> bool:
        """Whether `text` is its name, a glob of it, or its name qualified by parts of its scope: `web@prod`."""
        qualifiers = text.removeprefix(f"{self.name}@")
        is_qualified = qualifiers != text and set(qualifiers.split("@")).issubset(filter(None, self.scope.values()))
        return is_qualified or matches_any(self.name, [text])


def with_scope(name: str | None, scope: Scope | None) -> str | None:
    """An entity as people are told of it, away from a brief: `checkout (prod)`."""
    return f"{name} ({scope})" if name and scope and str(scope) else name


def matches_any(name: str, globs: Iterable[str]) -> bool:
    """Brackets also match themselves, since alarms are often named like `[prod] checkout errors`."""
    return any(_matcher(glob)(name) for glob in globs)


@lru_cache(maxsize=4096)
def _matcher(glob: str) -> Callable[[str], object]:
    if not is_glob(glob):  # Most are plain names, for which nothing need be compiled.
        return glob.__eq__
    return re.compile(f"{translate(glob)}|{translate(glob.replace('[', '[[]'))}").match


def is_glob(text: str) -> bool:
    return not set(text).isdisjoint("*?[")


def common_scope(scopes: Iterable[Scope]) -> Scope:
    """The fields on which all of `scopes` are equal."""
    columns = zip(*map(astuple, scopes), strict=True)
    return Scope(*(column[0] if len(set(column)) == 1 else "" for column in columns))


@lru_cache(maxsize=4096)
def _conflicts(one: Scope, other: Scope) -> frozenset[str]:
    pairs = {field.name: (getattr(one, field.name), getattr(other, field.name)) for field in fields(Scope)}
    if one.environment and other.environment:
        pairs["environment"] = _usual_spelling(one.environment), _usual_spelling(other.environment)
    elif _MAY_BE.get(_implied_environment(one), set()).isdisjoint(_MAY_BE.get(_implied_environment(other), ())):
        pairs["environment"] = _implied_environment(one), _implied_environment(other)
    return frozenset(name for name, (own, others) in pairs.items() if own and others and own != others)


def _usual_spelling(environment: str) -> str:
    return _SYNONYMS.get(environment.lower(), environment.lower())


def _implied_environment(scope: Scope) -> str:
    """An alert may say `env=prod` where AWS knows only of a cluster named `shop-staging`."""
    words = _WORD.findall(f"{scope.environment} {scope.namespace} {scope.cluster}".lower())
    spellings = (_usual_spelling(re.sub("[-_]", "", word)) for word in words)
    return next((word for word in spellings if word in _MAY_BE), "")
