"""Built-in scalar and aggregate functions."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from . import datatypes, temporal, wire
from .convert import converter, to_number
from .datatypes import BIGINT, DATETIME, FLOAT, INT, MAX, NULL, STRING, SYSNAME, Type, make, same
from .errors import SqlError, unsupported
from .lexer import parse_name
from .operators import (
    Expression,
    coerced,
    combined,
    common_type,
    comparison_keys,
    invalid_operand,
    mapped,
)
from .session import Session
from .strings import units

TYPE_NAMES = {make(name).id: name for name in datatypes.TYPES}


def call(session: Session, name: str, args: list[Expression]) -> Expression:
    match name, args:
        case "@@TRANCOUNT", []:
            return Expression(INT, lambda: session.trancount, False)
        case "@@ROWCOUNT" | "ROWCOUNT_BIG", []:
            return Expression(INT if name[0] == "@" else BIGINT, lambda: session.rowcount, False)
        case "@@SPID", []:
            return Expression(datatypes.SMALLINT, lambda: session.id, False)
        case "@@VERSION", []:
            return Expression(SYSNAME, lambda: "A double of SQL Server")
        case "SERVERPROPERTY", [wanted] if wanted.get() == "EngineEdition":
            return Expression(INT, lambda: session.server.conduct.edition)
        case "DB_NAME", []:
            return Expression(SYSNAME, lambda: session.options.database.name)
        case "GETUTCDATE" | "GETDATE" | "SYSUTCDATETIME", []:
            kind = DATETIME if name.startswith("GET") else make("datetime2")
            now = temporal.build(kind, kind, temporal.midnight(1970, 1, 1) + time.time_ns() // 100)
            return Expression(kind, lambda: now, False)
        case "LEN", [value] if value.type.family in datatypes.INCOMPARABLE:
            raise invalid_argument(name, value.type)
        case "LEN", [value]:
            binary = value.type.family == "binary"
            text = coerced(value, make("varchar", MAX) if binary else STRING)
            return Expression(length_type(value), mapped(text, lambda v: units(v.rstrip(" "))))
        case "DATALENGTH", [value]:
            pack = wire.packer(value.type)
            return Expression(length_type(value), mapped(value.get, lambda v: len(pack(v))))
        case "REPLICATE", [value, count]:
            return replicate(value, count)
        case "NULLIF", [value, other]:
            return null_if(value, other)
        case ("ISNULL", [first, _]) | ("COALESCE", [first, _, *_]):
            kind = first.type if name == "ISNULL" and first.type != NULL else common_type(args)
            getters = [coerced(arg, kind) for arg in args]
            return Expression(
                kind,
                lambda: next((v for get in getters if (v := get()) is not None), None),
                name == "COALESCE" or all(arg.nullable for arg in args),
            )
        case "DATEADD", [part, count, value]:
            return date_add(part.get(), count, value)
        case "OBJECT_ID", [value]:
            return Expression(INT, mapped(coerced(value, STRING), partial(object_id, session, "")))
        case "OBJECT_ID", [value, code]:
            find = partial(object_id, session)
            return Expression(INT, combined(coerced(code, STRING), coerced(value, STRING), find))
        case "SCHEMA_ID", [value]:
            ids = {own: at for at, own in enumerate(session.options.database.schemas, 1)}
            return Expression(INT, mapped(coerced(value, STRING), lambda own: ids.get(own.lower())))
        case "TYPE_NAME", [value]:
            names = TYPE_NAMES | {
                t.id: t.name.name for t in session.options.database.types.values()
            }
            return Expression(SYSNAME, mapped(coerced(value, INT), names.get))
    raise unsupported(f"the function {name} with {len(args)} arguments")


def invalid_argument(function: str, kind: Type) -> SqlError:
    return SqlError(8116, f"Argument data type {kind} is invalid for {function.lower()} function.")


def length_type(value: Expression) -> Type:
    return BIGINT if value.type.length == MAX else INT


def replicate(value: Expression, count: Expression) -> Expression:
    whole = make("nvarchar" if value.type.unicode else "varchar", MAX)
    kind = whole if value.type.length == MAX else make(whole.name, whole.limit)

    def repeat(text: str, times: int) -> str | None:
        if kind.length != MAX and text:
            times = min(times, kind.length // units(text))
        return None if times < 0 else text * times

    return Expression(kind, combined(coerced(value, whole), coerced(count, BIGINT), repeat))


def null_if(value: Expression, other: Expression) -> Expression:
    key, other_key = comparison_keys(value.type, other.type)
    unwanted = mapped(other.get, other_key)
    return Expression(value.type, mapped(value.get, lambda v: None if key(v) == unwanted() else v))


def date_add(part: str, count: Expression, value: Expression) -> Expression:
    kind = value.type if value.type.family == "temporal" else DATETIME
    if part not in temporal.MONTHS_IN | temporal.TICKS_IN:
        raise unsupported(f"the datepart {part}")
    step = temporal.TICKS_IN.get(part, temporal.DAY)
    finest = {"date": temporal.DAY, "datetime": 10_000, "smalldatetime": 10_000}.get(kind.name, 1)
    if step < finest or (kind.name == "time" and step >= temporal.DAY):
        message = f"The datepart {part} is not supported by date function dateadd for data type"
        raise SqlError(9810, f"{message} {kind.name}.")
    add = partial(temporal.add, kind, part)
    return Expression(kind, combined(coerced(count, INT), coerced(value, kind), add))


cached_name = lru_cache(maxsize=64)(parse_name)


def object_id(session: Session, code: str, text: str) -> int | None:
    name = cached_name(text)
    if name is None or (name.name.startswith("#") and name.database.lower() != "tempdb"):
        return None
    found = session.find(name)
    codes = {"Table": "U", "View": "V", "Procedure": "P"}
    return found.id if found and code.upper().strip() in ("", codes[type(found).__name__]) else None


def aggregate(name: str, distinct: bool, kind: Type) -> tuple[Type, Callable[[list[Any]], Any]]:
    """The result's type, and a function of the values that are not NULL."""
    counts = name.startswith("COUNT")
    if kind.family in ("text", "image", "null") or (kind.name in ("bit", "xml") and not counts):
        raise invalid_operand(kind, name.lower())
    key = datatypes.sort_key(kind) if distinct or name in ("MIN", "MAX") else same

    def chosen(values: list[Any]) -> list[Any]:
        return list({key(value): value for value in values}.values()) if distinct else values

    if counts:
        return INT if name == "COUNT" else BIGINT, lambda values: len(chosen(values))
    if name != "SUM":
        return kind, lambda values: (min if name == "MIN" else max)(values, key=key, default=None)
    if kind.family not in datatypes.NUMBERS:
        raise invalid_operand(kind, "sum")
    if kind.family == "decimal":
        total = make(kind.name, 38, kind.scale)
    else:
        widest = {"integer": INT, "money": make("money"), "float": FLOAT}[kind.family]
        total = datatypes.common(kind, widest)
    fit = to_number(NULL, total)
    return total, lambda values: fit(sum(chosen(values))) if values else None


def partition_number(session: Session, name: str, value: Expression) -> Expression:
    function = session.options.database.functions.get(name.lower())
    if function is None:
        raise SqlError(208, f"Invalid object name '{name}'.")
    convert, key = converter(value.type, function.type), datatypes.sort_key(function.type)
    search = bisect_right if function.right else bisect_left
    number = mapped(value.get, lambda v: search(function.boundaries, key(convert(v))) + 1)
    return Expression(INT, lambda: number() or 1)
