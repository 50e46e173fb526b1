"""Databases and what they hold."""

import itertools
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .datatypes import Type
from .errors import SqlError
from .syntax import Name, Node, Query, Script

if TYPE_CHECKING:
    from .session import Session

Row = tuple[Any, ...]
Undo = Callable[[], object]
# Above the ids of built-in types and filegroups, so that one series serves everything.
next_id = itertools.count(65601).__next__


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    nullable: bool = True
    identity: tuple[int, int] | None = None
    computed: Node | None = None
    default: Node | None = None


def position(columns: list[Column], name: str) -> int:
    for index, column in enumerate(columns):
        if column.name.lower() == name.lower():
            return index
    raise SqlError(207, f"Invalid column name '{name}'.")


@dataclass
class PartitionFunction:
    name: str
    type: Type
    right: bool
    boundaries: list[Any]
    id: int = field(default_factory=next_id)


@dataclass
class PartitionScheme:
    function: PartitionFunction
    id: int = field(default_factory=next_id)


@dataclass(eq=False)
class Table:
    name: Name
    columns: list[Column]
    key: list[int] = field(default_factory=list)
    key_name: str = ""
    uniques: list[list[int]] = field(default_factory=list)
    checks: list[tuple[str, Node]] = field(default_factory=list)
    partitioning: tuple[PartitionScheme, int] | None = None
    id: int = field(default_factory=next_id)
    # By primary key, or by order of arrival in a heap. Each row ends with its own key.
    rows: dict[Any, Row] = field(default_factory=dict)
    ordered: bool = True
    last_identity: int | None = None

    def scan(self) -> list[Row]:
        if not self.ordered:
            self.rows, self.ordered = {key: self.rows[key] for key in sorted(self.rows)}, True
        return list(self.rows.values())

    def swap(self, old: Collection[Row], new: Collection[Row]) -> None:
        for row in old:
            self.rows.pop(row[-1], None)
        self.rows.update((row[-1], row) for row in new)
        self.ordered &= not new


@dataclass
class View:
    name: Name
    columns: list[Column]
    query: Query
    id: int = field(default_factory=next_id)


@dataclass
class Procedure:
    name: Name
    script: Script
    id: int = field(default_factory=next_id)


@dataclass(eq=False)
class Database:
    """Every key is in lower case."""

    name: str
    schemas: dict[str, str] = field(default_factory=lambda: {"dbo": "dbo"})
    objects: dict[tuple[str, str], Table | View | Procedure] = field(default_factory=dict)
    types: dict[tuple[str, str], Table] = field(default_factory=dict)
    functions: dict[str, PartitionFunction] = field(default_factory=dict)
    schemes: dict[str, PartitionScheme] = field(default_factory=dict)


@dataclass
class Conduct:
    """How the server differs from a healthy SQL Server."""

    # SERVERPROPERTY('EngineEdition').
    edition: int = 3
    # So many logins get error 40613, and so many no answer at all.
    refuse_logins: int = 0
    ignore_logins: int = 0
    # It offers TLS, and hangs up on the handshake.
    break_tls: bool = False
    # As a gateway, it sends logins to this instance of its own host, and takes only that name.
    instance: str = ""
    # It ends a connection that has had no request for so long.
    idle_seconds: float | None = None


class Server:
    def __init__(self, conduct: Conduct) -> None:
        self.conduct = conduct
        # The sessions that hold application locks, by resource.
        self.application_locks: dict[str, Session] = {}
        # Held while a request runs, except when it waits or sends rows.
        self.lock = threading.Lock()
        self.databases = {"master": Database("master")}
        self.sessions: dict[int, Session] = {}
        self.session_ids = itertools.count(51)
        self.row_versions = itertools.count(2001)
