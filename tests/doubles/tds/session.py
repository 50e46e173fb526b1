"""A connection's state: its scopes, options and transaction, and what names mean to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from . import tokens
from .catalog import Database, Procedure, Server, Table, Undo, View, next_id
from .datatypes import Type
from .errors import SqlError
from .packets import prefixed
from .syntax import Name, Script

K = TypeVar("K")
V = TypeVar("V")


@dataclass
class Variable:
    type: Type
    value: Any = None


@dataclass
class Options:
    database: Database
    isolation: int = 2
    nocount: bool = False
    xact_abort: bool = False
    fmtonly: bool = False
    identity_insert: Table | None = None


@dataclass
class Frame:
    """The scope of a batch, a procedure or sp_executesql."""

    options: Options
    procedure: str = ""
    variables: dict[str, Variable | Table] = field(default_factory=dict)
    readonly: set[str] = field(default_factory=set)
    temporary: dict[str, Table] = field(default_factory=dict)


class Session:
    def __init__(self, server: Server, database: Database, reply: tokens.Reply) -> None:
        self.server = server
        self.home = database
        self.reply = reply
        self.id = reply.channel.session_id
        self.frames = [Frame(Options(database))]
        self.command = ""
        self.rowcount = 0
        self.trancount = 0
        self.descriptor = bytes(8)
        self.undo: list[Undo] = []

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def options(self) -> Options:
        return self.frame.options

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        self.server.lock.release()
        try:
            yield
        finally:
            self.server.lock.acquire()

    @contextmanager
    def scope(self, database: Database, procedure: str = "") -> Iterator[None]:
        if len(self.frames) > 32:
            raise SqlError(217, "Maximum stored procedure or view nesting level exceeded.")
        self.frames.append(Frame(replace(self.options, database=database), procedure))
        try:
            yield
        finally:
            self.frames.pop()

    def declare(self, script: Script) -> None:
        """Variables exist from the start of their batch, wherever DECLARE stands."""
        self.frame.readonly = {p.name.lower() for p in script.parameters if p.readonly}
        self.frame.variables = {
            v.name.lower(): (
                Variable(v.type)
                if isinstance(v.type, Type)
                else replace(self.table_type(v.type), name=Name(v.name), rows={})
            )
            for v in script.parameters + script.variables
        }

    def variable(self, name: str) -> Variable:
        variable = self.frame.variables.get(name)
        if not isinstance(variable, Variable):
            raise SqlError(137, f'Must declare the scalar variable "{name}".')
        return variable

    def table_type(self, name: Name) -> Table:
        if found := self.options.database.types.get(name.key):
            return found
        raise SqlError(2715, f"Cannot find data type {name}.")

    def database(self, name: Name) -> Database | None:
        if name.database:
            return self.server.databases.get(name.database.lower())
        return self.options.database

    def find(self, name: Name) -> Table | View | Procedure | None:
        key = name.name.lower()
        if key.startswith("#"):
            return next((f.temporary[key] for f in self.frames[::-1] if key in f.temporary), None)
        if key in self.frame.variables:
            if isinstance(table := self.frame.variables[key], Table):
                return table
            raise SqlError(1087, f'Must declare the table variable "{name}".')
        database = self.database(name)
        return database.objects.get(name.key) if database else None

    def use(self, database: Database) -> None:
        if len(self.frames) == 1:
            old = self.options.database.name
            self.reply.change(tokens.DATABASE, prefixed(database.name), prefixed(old))
        self.options.database = database

    def log(self, undo: Undo) -> None:
        if self.trancount:
            self.undo.append(undo)

    def put(self, entries: dict[K, V], key: K, value: V) -> None:
        entries[key] = value
        self.log(lambda: entries.pop(key, None))

    def remove(self, entries: dict[K, V], key: K) -> None:
        value = entries.pop(key)
        self.log(lambda: entries.setdefault(key, value))

    def begin(self) -> None:
        self.trancount += 1
        if self.trancount == 1:
            self.descriptor = next_id().to_bytes(8, "little")
            self.reply.change(tokens.BEGIN, b"\x08" + self.descriptor)

    def end(self, commit: bool) -> None:
        if not self.trancount:
            number, verb = (3902, "COMMIT") if commit else (3903, "ROLLBACK")
            message = f"The {verb} TRANSACTION request has no corresponding BEGIN TRANSACTION."
            raise SqlError(number, message)
        self.trancount = self.trancount - 1 if commit else 0
        if self.trancount:
            return
        for undo in [] if commit else reversed(self.undo):
            undo()
        change = tokens.COMMIT if commit else tokens.ROLLBACK
        self.reply.change(change, old=b"\x08" + self.descriptor)
        self.undo, self.descriptor = [], bytes(8)
        locks = self.server.application_locks
        for resource in [resource for resource, owner in locks.items() if owner is self]:
            del locks[resource]

    def take_application_lock(self, resource: str) -> int:
        """An exclusive one, until the transaction ends. Gives sp_getapplock's status."""
        if not self.trancount:
            return -999
        status = 0
        while self.server.application_locks.setdefault(resource, self) is not self:
            status, self.command = 1, "LOCK"
            with self.unlocked():
                self.reply.pause(0.02)
        return status

    def abandon(self) -> None:
        if self.trancount:
            self.end(commit=False)

    def reset(self) -> None:
        self.abandon()
        self.frames = [Frame(Options(self.home, self.options.isolation))]
        self.reply.change(tokens.RESET)
