"""The syntax tree."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .datatypes import Type


@dataclass(frozen=True)
class Name:
    name: str
    schema: str = ""
    database: str = ""

    @property
    def key(self) -> tuple[str, str]:
        return self.schema.lower() or "dbo", self.name.lower()

    def __str__(self) -> str:
        return f"{self.database}.{self.schema}.{self.name}".lstrip(".")


@dataclass
class Node:
    """An expression or a condition. What `value` holds depends on `op`."""

    op: str
    args: list[Node] = field(default_factory=list)
    value: Any = None


@dataclass
class From:
    source: Name | Query
    alias: str = ""
    columns: list[str] = field(default_factory=list)


@dataclass
class Select:
    items: list[tuple[Node, str]] = field(default_factory=list)
    sources: list[From] = field(default_factory=list)
    # Every join is an inner one, so ON and WHERE mean the same.
    conditions: list[Node] = field(default_factory=list)
    distinct: bool = False
    top: Node | None = None
    into: Name | None = None
    # That of CREATE TABLE AS SELECT, which is otherwise SELECT INTO.
    storage: str = ""
    variables: list[str] = field(default_factory=list)


@dataclass
class Query:
    """The UNION ALL of its parts. VALUES has a part for each row."""

    parts: list[Select]
    order: list[tuple[Node, bool]] = field(default_factory=list)


@dataclass
class Insert:
    table: Name
    columns: list[str] | None
    rows: Query


@dataclass
class Change:
    """UPDATE, or DELETE if it assigns nothing."""

    table: Name
    assignments: list[tuple[str, Node]]
    rows: Select
    # "inserted" or "deleted", all of whose columns are OUTPUT.
    output: str = ""


@dataclass
class InsertBulk:
    table: Name
    columns: list[tuple[str, Type]]
    options: list[str]


@dataclass
class ColumnDefinition:
    name: str
    type: Type | None = None
    nullable: bool | None = None
    identity: tuple[int, int] | None = None
    default: Node | None = None
    computed: Node | None = None


@dataclass
class CreateTable:
    name: Name
    is_type: bool
    columns: list[ColumnDefinition] = field(default_factory=list)
    keys: list[tuple[str, list[str]]] = field(default_factory=list)
    uniques: list[list[str]] = field(default_factory=list)
    checks: list[tuple[str, Node]] = field(default_factory=list)
    partitioning: tuple[str, str] | None = None
    # A warehouse's HEAP or DISTRIBUTION.
    storage: str = ""


@dataclass
class AlterTable:
    """It has one column, which is added or else takes the place of its namesake."""

    table: CreateTable
    adds: bool


@dataclass
class CreateView:
    name: Name
    columns: list[str]
    query: Query


@dataclass
class Declaration:
    """A variable or a parameter; a name in place of a type is that of a table type."""

    name: str
    type: Type | Name
    default: Node | None = None
    output: bool = False
    readonly: bool = False


@dataclass
class Script:
    parameters: list[Declaration] = field(default_factory=list)
    variables: list[Declaration] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    uses_temporary_table: bool = False


@dataclass
class CreateProcedure:
    name: Name
    script: Script


@dataclass
class CreatePartitionFunction:
    name: str
    type: Type
    right: bool
    boundaries: list[Node]


@dataclass
class Define:
    """A definition that needs only names, such as "DROP TABLE"."""

    verb: str
    names: list[Name]
    if_exists: bool = False


@dataclass
class Execute:
    procedure: Name
    # Each has a name (empty if passed by position), a value, and whether it is OUTPUT.
    arguments: list[tuple[str, Node, bool]]
    status: str = ""


@dataclass
class If:
    condition: Node
    then: list[Statement]
    otherwise: list[Statement]


@dataclass
class Try:
    body: list[Statement]
    handler: list[Statement]


@dataclass
class Command:
    """A statement about the session or the flow of control, such as "PRINT"."""

    verb: str
    args: list[Node] = field(default_factory=list)
    value: Any = None


Definition = (
    CreateTable | AlterTable | CreateView | CreateProcedure | CreatePartitionFunction | Define
)
Statement = Query | Insert | Change | InsertBulk | Definition | Execute | If | Try | Command
