"""What can be learnt about a batch without running it."""

from collections.abc import Iterator

from . import syntax
from .arguments import Argument, pair, text_argument
from .bulk import bind_bulk
from .catalog import Column, Database, Procedure, Row, Table
from .errors import SqlError, unsupported
from .expressions import Scope
from .parser import Parser, parse
from .queries import Planner, concrete
from .session import Session, Variable
from .syntax import Name, Script, Statement
from .system_views import layout
from .writes import bind_change, bind_insert

DESCRIPTION = layout(
    "is_hidden bit, column_ordinal int, name sysname, is_nullable bit, system_type_id int,"
    " system_type_name nvarchar(256), max_length smallint, precision tinyint, scale tinyint"
)
HEADER = Parser("@tsql nvarchar, @params nvarchar = NULL, @browse_information_mode tinyint = 0")
PARAMETERS = HEADER.several(HEADER.parameter)


def find_procedure(session: Session, name: Name) -> Procedure:
    if isinstance(found := session.find(name), Procedure):
        return found
    raise SqlError(2812, f"Could not find stored procedure '{name}'.")


def bind(session: Session, statement: Statement) -> list[Column] | None:
    """Raises a statement's compile errors, and gives the columns of its result."""
    match statement:
        case syntax.Query([first, *_]):
            columns = concrete(Planner(session).plan(statement).columns)
            return None if first.into or first.variables else columns
        case syntax.Insert():
            bind_insert(session, statement)
        case syntax.Change():
            bind_change(session, statement)
        case syntax.InsertBulk():
            bind_bulk(session, statement)
        case syntax.If():
            Planner(session).condition(statement.condition, Scope())
    return None


def flattened(statements: list[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        if isinstance(statement, syntax.If):
            yield from flattened(statement.then + statement.otherwise)
        elif isinstance(statement, syntax.Try):
            yield from flattened(statement.body + statement.handler)


def compile_script(session: Session, script: Script) -> None:
    """A fault in any statement keeps a whole batch from running; a missing table does not."""
    for statement in flattened(script.statements):
        match statement:
            case syntax.CreateTable() | syntax.Command("USE"):
                # Names may mean something else from here on.
                return
            case syntax.Query([first, *_]) if first.into:
                return
        try:
            bind(session, statement)
        except SqlError as error:
            if error.number != 208:
                raise


def first_results(session: Session, statements: list[Statement], found: list[list[Column]]) -> bool:
    """Collects the results that could come first, and tells if every path has given one."""
    for statement in statements:
        if (columns := bind(session, statement)) is not None:
            found.append(columns)
            return True
        match statement:
            case syntax.Command("RETURN" | "THROW"):
                return True
            case syntax.If(_, then, otherwise):
                if all([first_results(session, branch, found) for branch in (then, otherwise)]):
                    return True
            case syntax.Execute(name) if name.name.lower() == "sp_executesql":
                raise SqlError(
                    11514, "The metadata could not be determined because of dynamic SQL."
                )
            case syntax.Execute(name):
                procedure, before = find_procedure(session, name), len(found)
                with session.scope(session.database(name) or session.home):
                    if analyse(session, procedure.script, found) and len(found) > before:
                        return True
    return False


def analyse(session: Session, script: Script, found: list[list[Column]]) -> bool:
    if script.uses_temporary_table:
        message = "The metadata could not be determined because a statement uses a temp table."
        raise SqlError(11526, message)
    session.declare(script)
    compile_script(session, script)
    return first_results(session, script.statements, found)


def describe(session: Session, arguments: list[Argument]) -> list[Row]:
    """sp_describe_first_result_set"""
    given = pair("sp_describe_first_result_set", PARAMETERS, arguments)
    mode = given.get("@browse_information_mode")
    if mode and isinstance(mode.value, Variable) and mode.value.value:
        raise unsupported("browse information")
    script = parse(*(text_argument(given.get(name), name) for name in ("@tsql", "@params")))
    found: list[list[Column]] = []
    with session.scope(session.options.database):
        analyse(session, script, found)
    if len({tuple(column.type.name for column in columns) for columns in found}) > 1:
        message = "The metadata could not be determined because two statements are not compatible."
        raise SqlError(11509, message)
    rows: list[Row] = []
    for number, versions in enumerate(zip(*found, strict=True), 1):
        kind = max((c.type for c in versions), key=lambda t: (t.size < 0, t.size))
        name = versions[0].name if len({c.name for c in versions}) == 1 else ""
        nullable = int(any(c.nullable for c in versions))
        shape = kind.id, str(kind), kind.size, kind.precision, kind.scale
        rows.append((0, number, name or None, nullable, *shape))
    return rows


PRIMARY_KEY = layout(
    "TABLE_QUALIFIER sysname, TABLE_OWNER sysname, TABLE_NAME sysname, COLUMN_NAME sysname,"
    " KEY_SEQ smallint"
)


def primary_key(database: Database, arguments: list[Argument]) -> list[Row]:
    """sp_pkeys, with a table's name and perhaps its schema, in that order."""
    names = [text_argument(given, "@table_name").lower() for given in arguments]
    name, schema, *_ = [*names, "dbo"]
    table = database.objects.get((schema, name))
    if not isinstance(table, Table):
        return []
    place = database.name, table.name.schema, table.name.name
    return [(*place, table.columns[at].name, number) for number, at in enumerate(table.key, 1)]
