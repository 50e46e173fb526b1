"""Statements about the session, and messages."""

import re
from dataclasses import replace
from typing import Any

from .catalog import Table
from .datatypes import DATETIME, INT, STRING, TINYINT, Type
from .errors import Reach, SqlError, unsupported
from .operators import coerced
from .queries import Planner
from .session import Session
from .syntax import Command, Name, Node
from .temporal import DAY, SECOND


class Return(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


def identity_insert(session: Session, name: Name, on: bool) -> None:
    table, options = session.find(name), session.options
    if not isinstance(table, Table):
        raise SqlError(1088, f'Cannot find the object "{name}" because it does not exist.')
    if not any(column.identity for column in table.columns):
        raise SqlError(8106, f"Table '{name}' does not have the identity property.")
    current = options.identity_insert
    if current and current is not table and session.find(current.name) is current:
        if on:
            raise SqlError(8107, f"IDENTITY_INSERT is already ON for table '{current.name}'.")
    else:
        options.identity_insert = table if on else None


def substitute(template: str, values: list[str | None]) -> str:
    def one(found: re.Match[str]) -> str:
        if found[0] == "%%":
            return "%"
        if found[0] not in ("%s", "%d", "%i"):
            raise unsupported(f"the format {found[0]} in RAISERROR")
        value = values.pop(0) if values else None
        return "(null)" if value is None else value

    return re.sub("%.", one, template)


def perform(session: Session, command: Command) -> None:
    def value(node: Node, kind: Type) -> Any:
        return coerced(Planner(session).constant(node), kind)()

    match command.verb, command.args:
        case "BEGIN", _:
            session.begin()
        case "COMMIT" | "ROLLBACK", _:
            session.end(commit=command.verb == "COMMIT")
        case "SET", _:
            session.frame.options = replace(session.options, **command.value)
        case "IDENTITY_INSERT", _:
            identity_insert(session, *command.value)
        case "USE", _:
            if not (database := session.server.databases.get(command.value.lower())):
                raise SqlError(911, f"Database '{command.value}' does not exist.", Reach.SCOPE)
            session.use(database)
        case "PRINT", [text]:
            session.reply.message(0, value(text, STRING) or " ")
        case "WAITFOR", [delay]:
            seconds = (value(delay, DATETIME) or 0) % DAY / SECOND
            session.command = "WAITFOR"
            with session.unlocked():
                session.reply.pause(seconds)
        case "RETURN", status:
            if status and not session.frame.procedure:
                message = "A RETURN statement with a return value cannot be used in this context."
                raise SqlError(178, message, Reach.SCOPE)
            raise Return(value(status[0], INT) or 0 if status else 0)
        case "THROW", [number, text, state]:
            error = SqlError(value(number, INT) or 0, value(text, STRING) or "", Reach.BATCH)
            error.state = value(state, TINYINT) or 0
            if error.number < 50000:
                message = f"Error number {error.number} in the THROW statement is outside"
                raise SqlError(35100, f"{message} the valid range.", Reach.BATCH)
            raise error
        case "RAISERROR", [text, level, state, *rest]:
            if Planner(session).constant(text).type.family != "string":
                raise unsupported("RAISERROR with a message number")
            severity: int = max(value(level, INT) or 0, 0)
            if severity > 18:
                message = "Error severity levels greater than 18 can only be specified"
                raise SqlError(2754, f"{message} using the WITH LOG option.")
            message = substitute(value(text, STRING) or "", [value(node, STRING) for node in rest])
            error = SqlError(50000, message)
            error.severity, error.state = severity, value(state, TINYINT) or 0
            if severity > 10:
                raise error
            session.reply.error(error, session.frame.procedure)
