"""What a Synapse pool and a Fabric Warehouse refuse, and what only they accept."""

from . import syntax
from .datatypes import Type
from .errors import Reach, SqlError

SYNAPSE, FABRIC = 6, 11
NOT_IN_FABRIC = """tinyint money smallmoney datetime smalldatetime datetimeoffset nchar nvarchar
    text ntext image xml sql_variant""".split()


def check_type(kind: Type) -> None:
    if kind.name in NOT_IN_FABRIC or (kind.name in ("datetime2", "time") and kind.scale > 6):
        message = f"The data type '{kind}' is not supported in this edition of SQL Server."
        raise SqlError(24574, message, Reach.BATCH)


def check_table(edition: int, name: syntax.Name, storage: str) -> None:
    known = {SYNAPSE: "HEAP DISTRIBUTION", FABRIC: "DISTRIBUTION"}.get(edition, "")
    if storage and storage not in known:
        raise SqlError(102, f"Incorrect syntax near '{storage}'.", Reach.BATCH)
    if edition == FABRIC and name.name.startswith("#") and not storage:
        message = "The object is not supported in distributed processing mode."
        raise SqlError(15816, message, Reach.BATCH)


def check(edition: int, statement: syntax.Statement) -> None:
    is_warehouse = edition in (SYNAPSE, FABRIC)
    match statement:
        case syntax.Insert(rows=syntax.Query([first, *_], [_, *_])) if (
            is_warehouse and not first.top
        ):
            raise SqlError(104381, "The ORDER BY clause is invalid in INSERT SELECT.", Reach.BATCH)
        case syntax.Execute(name) if is_warehouse and name.name.lower() == "sp_getapplock":
            raise SqlError(2812, f"Could not find stored procedure '{name}'.")
        case syntax.Query([syntax.Select(into=syntax.Name() as name, storage=storage), *_]):
            check_table(edition, name, storage)
        case syntax.CreateTable(name, columns=columns, storage=storage):
            check_table(edition, name, storage)
            for column in columns:
                if edition == FABRIC and column.type:
                    check_type(column.type)
