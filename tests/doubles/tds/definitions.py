"""CREATE, ALTER, DROP and TRUNCATE."""

from dataclasses import replace

from . import catalog, syntax
from .catalog import Column, Database, Procedure, Table, View, position
from .convert import converter
from .datatypes import INCOMPARABLE, MAX, NULL, sort_key
from .errors import Reach, SqlError, unsupported
from .expressions import Plan, Scope, Source
from .operators import coerced
from .queries import Planner, concrete, named
from .session import Session
from .syntax import Name
from .writes import Writer, target


def taken(name: str) -> SqlError:
    message = f"There is already an object named '{name}' in the database."
    return SqlError(2714, message, Reach.SCOPE)


def qualified(session: Session, name: Name) -> tuple[Database, Name]:
    """The database of a new object, and its full name."""
    database = session.database(name)
    if name.name.startswith("#"):
        return session.home, Name(name.name, "dbo", "tempdb")
    if database is None:
        raise SqlError(2702, f"Database '{name.database}' does not exist.")
    if name.key[0] not in database.schemas:
        message = f'The specified schema name "{name.schema}" either does not exist or you do not'
        raise SqlError(2760, f"{message} have permission to use it.")
    return database, Name(name.name, database.schemas[name.key[0]], database.name)


def register(session: Session, item: Table | View | Procedure) -> None:
    name = item.name
    if name.name.startswith("#"):
        if not isinstance(item, Table):
            raise unsupported("temporary objects other than tables")
        if name.name.lower() in session.frame.temporary:
            raise taken(name.name)
        session.put(session.frame.temporary, name.name.lower(), item)
        return
    objects = qualified(session, name)[0].objects
    if name.key in objects:
        raise taken(name.name)
    session.put(objects, name.key, item)


def new_table(session: Session, name: Name, columns: list[Column]) -> Table:
    if len({column.name.lower() for column in columns}) < len(columns):
        raise SqlError(2705, f"Column names in each table must be unique, and not so in '{name}'.")
    if sum(bool(column.identity) for column in columns) > 1:
        raise SqlError(2744, f"Multiple identity columns specified for table '{name}'.")
    if sum(column.type.name == "timestamp" for column in columns) > 1:
        raise SqlError(2738, "A table can only have one timestamp column.")
    return Table(qualified(session, name)[1], columns)


def define_columns(session: Session, create: syntax.CreateTable) -> list[Column]:
    keys = [name.lower() for _, names in create.keys for name in names]
    columns = []
    for c in create.columns:
        kind, in_key = c.type or NULL, c.name.lower() in keys
        if c.nullable and in_key:
            message = "Cannot define PRIMARY KEY constraint on nullable column in table"
            raise SqlError(8111, f"{message} '{create.name}'.")
        whole = kind.family in ("integer", "decimal") and kind.name != "bit" and not kind.scale
        if c.identity and (c.nullable or c.default or not whole):
            raise SqlError(2749, f"Identity column '{c.name}' must be a non-nullable integer.")
        required = in_key or c.identity or kind.name == "timestamp"
        nullable = not required if c.nullable is None else c.nullable
        columns.append(Column(c.name, kind, nullable, c.identity, c.computed, c.default))
    scope = Scope([Source(create.name, [column for column in columns if not column.computed])])
    for at, column in enumerate(columns):
        if column.computed:
            value = Planner(session).value(column.computed, scope)
            columns[at] = replace(column, type=value.type, nullable=value.nullable)
    return concrete(columns)


def create_table(session: Session, create: syntax.CreateTable) -> None:
    table = new_table(session, create.name, define_columns(session, create))
    database, name = qualified(session, create.name)
    if len(create.keys) > 1:
        raise SqlError(8110, f"Cannot add multiple PRIMARY KEY constraints to table '{name.name}'.")
    for key_name, names in create.keys:
        table.key = [position(table.columns, column) for column in names]
        table.key_name = key_name or f"PK__{name.name}"
    table.uniques = [[position(table.columns, name) for name in own] for own in create.uniques]
    for column in (table.columns[at] for key in [table.key, *table.uniques] for at in key):
        if column.type.family in INCOMPARABLE or column.type.length == MAX:
            message = f"Column '{column.name}' in table '{name.name}' is of a type that is invalid"
            raise SqlError(1919, f"{message} for use as a key column in an index.")
    table.checks = [(given or f"CK__{name.name}", node) for given, node in create.checks]
    if create.partitioning:
        scheme = database.schemes.get(create.partitioning[0].lower())
        at = position(table.columns, create.partitioning[1])
        if scheme is None:
            raise SqlError(1921, f"Invalid partition scheme '{create.partitioning[0]}' specified.")
        if table.columns[at].type != scheme.function.type:
            raise SqlError(7726, "The partition column's type is not the partition function's.")
        if table.key and at not in table.key:
            message = "Partition columns for a unique index must be a subset of the index key."
            raise SqlError(1908, message)
        table.partitioning = scheme, at
    # Binding finds the faults in defaults and checks.
    Writer(session, table, "INSERT", [])
    if not create.is_type:
        register(session, table)
    elif name.key in database.types:
        raise SqlError(219, f"The type '{create.name}' already exists.")
    else:
        session.put(database.types, name.key, table)


def alter_table(session: Session, alter: syntax.AlterTable) -> None:
    table, [column] = target(session, alter.table.name), define_columns(session, alter.table)
    if alter.adds:
        columns = new_table(session, table.name, [*table.columns, column]).columns
        rows = {key: (*row[:-1], None, key) for key, row in table.rows.items()}
    else:
        at = position(table.columns, column.name)
        if any(at in key for key in [table.key, *table.uniques]):
            raise SqlError(5074, f"An object is dependent on column '{column.name}'.")
        convert = converter(table.columns[at].type, column.type)
        columns = [*table.columns[:at], column, *table.columns[at + 1 :]]
        rows = {
            key: (*row[:at], None if row[at] is None else convert(row[at]), *row[at + 1 :])
            for key, row in table.rows.items()
        }
    table.columns, table.rows = columns, rows


def select_into(session: Session, name: Name, plan: Plan) -> int:
    if not all(column.name for column in plan.columns):
        raise SqlError(1038, "An object or column name is missing or empty.")
    columns = [replace(c, computed=None, default=None) for c in concrete(plan.columns)]
    if sum(bool(column.identity) for column in columns) > 1:
        columns = [replace(column, identity=None) for column in columns]
    table = new_table(session, name, columns)
    table.swap((), [(*row, catalog.next_id()) for row in plan.rows()])
    for at, column in enumerate(columns):
        if column.identity and table.rows:
            furthest = max if column.identity[1] > 0 else min
            table.last_identity = int(furthest(row[at] for row in table.rows.values()))
    register(session, table)
    return len(table.rows)


def change_database(session: Session, verb: str, name: str, if_exists: bool) -> None:
    databases, key = session.server.databases, name.lower()
    if session.trancount:
        number = 226 if verb == "CREATE DATABASE" else 574
        raise SqlError(number, f"{verb} statement not allowed within multi-statement transaction.")
    if verb == "CREATE DATABASE":
        if key in databases or key == "tempdb":
            raise SqlError(1801, f"Database '{name}' already exists.")
        databases[key] = Database(name)
    elif key == "master":
        raise SqlError(3708, f"Cannot drop the database '{name}' because it is a system database.")
    elif key in databases:
        if any(s.options.database is databases[key] for s in session.server.sessions.values()):
            raise SqlError(3702, f'Cannot drop database "{name}" because it is currently in use.')
        del databases[key]
    elif not if_exists:
        raise SqlError(3701, f"Cannot drop the database '{name}', because it does not exist.")


def drop(session: Session, verb: str, name: Name, if_exists: bool) -> None:
    kind = {"DROP TABLE": Table, "DROP VIEW": View, "DROP PROC": Procedure}[verb]
    found, key = session.find(name), name.name.lower()
    if found is None:
        if not if_exists:
            message = f"Cannot drop the {kind.__name__.lower()} '{name}', because it does not exist"
            raise SqlError(3701, f"{message} or you do not have permission.")
    elif not isinstance(found, kind):
        raise SqlError(3705, f"Cannot use {verb} with '{name}', which is another kind of object.")
    elif key.startswith("#"):
        session.remove(next(f.temporary for f in session.frames[::-1] if key in f.temporary), key)
    else:
        session.remove(qualified(session, name)[0].objects, name.key)


def truncate(session: Session, name: Name) -> None:
    table = session.find(name)
    if not isinstance(table, Table):
        message = f'Cannot find the object "{name.name}" because it does not exist'
        raise SqlError(4701, f"{message} or you do not have permissions.", Reach.SCOPE)
    Writer(session, table, "DELETE", []).store(table.scan(), ())
    last, table.last_identity = table.last_identity, None
    session.log(lambda: setattr(table, "last_identity", last))


def define(session: Session, statement: syntax.Definition) -> None:
    database = session.options.database
    match statement:
        case syntax.CreateTable():
            create_table(session, statement)
        case syntax.AlterTable():
            alter_table(session, statement)
        case syntax.CreateView(name, names, query):
            columns = named(Planner(session).plan(query).columns, names, name.name)
            register(session, View(qualified(session, name)[1], columns, query))
        case syntax.CreateProcedure(name, script):
            register(session, Procedure(qualified(session, name)[1], script))
        case syntax.CreatePartitionFunction(function, kind, right, nodes):
            if function.lower() in database.functions:
                raise taken(function)
            values = [coerced(Planner(session).constant(node), kind)() for node in nodes]
            if None in values:
                raise unsupported("NULL as a boundary")
            boundaries = sorted(set(map(sort_key(kind), values)))
            if len(boundaries) < len(values):
                raise SqlError(7708, "Duplicate range boundary values are not allowed.")
            created = catalog.PartitionFunction(function, kind, right, boundaries)
            session.put(database.functions, function.lower(), created)
        case syntax.Define("CREATE PARTITION SCHEME", [scheme, over]):
            if scheme.name.lower() in database.schemes:
                raise taken(scheme.name)
            if not (found := database.functions.get(over.name.lower())):
                raise SqlError(208, f"Invalid object name '{over}'.")
            session.put(database.schemes, scheme.name.lower(), catalog.PartitionScheme(found))
        case syntax.Define("CREATE SCHEMA", [schema]):
            if schema.name.lower() in (*database.schemas, "sys", "information_schema"):
                raise taken(schema.name)
            session.put(database.schemas, schema.name.lower(), schema.name)
        case syntax.Define("TRUNCATE TABLE", [name]):
            truncate(session, name)
        case syntax.Define(verb, objects, if_exists):
            for name in objects:
                if verb.endswith("DATABASE"):
                    change_database(session, verb, name.name, if_exists)
                else:
                    drop(session, verb, name, if_exists)
