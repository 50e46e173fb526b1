"""INSERT, UPDATE and DELETE. Every row is checked before any is stored, so they are atomic."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from .catalog import Column, Row, Table, View, next_id, position
from .convert import converter, to_number
from .datatypes import NULL, STRING, Function, Type, same, sort_key
from .errors import Cancelled, SqlError, unsupported
from .expressions import DEFAULT, Scope, Source
from .operators import Thunk, mapped
from .queries import Planner
from .session import Session
from .syntax import Change, From, Insert, Name

# Runs a statement that has been bound, and gives its row count.
Action = Callable[[], int]


def target(session: Session, name: Name) -> Table:
    found = session.find(name)
    if isinstance(found, View):
        raise unsupported("writing through a view")
    if not isinstance(found, Table):
        raise SqlError(208, f"Invalid object name '{name}'.")
    return found


class Writer:
    """Makes whole rows from the values of some columns, and stores them."""

    def __init__(
        self, session: Session, table: Table, verb: str, given: list[tuple[str, Type]]
    ) -> None:
        if table.name.name.lower() in session.frame.readonly:
            message = f'The table-valued parameter "{table.name}" is READONLY'
            raise SqlError(10700, f"{message} and cannot be modified.")
        self.session, self.table, self.verb = session, table, verb
        columns, planner = table.columns, Planner(session)
        self.source = Source(table.name, columns)
        scope = Scope([self.source])
        self.given: dict[int, Function] = {}
        for name, kind in given:
            at = position(columns, name)
            if at in self.given:
                raise SqlError(264, f"The column name '{name}' is specified more than once.")
            if columns[at].computed:
                message = f'The column "{name}" cannot be modified because it is a computed column.'
                raise SqlError(271, message)
            if columns[at].type.name == "timestamp" and verb == "UPDATE":
                raise SqlError(272, "Cannot update a timestamp column.")
            if columns[at].type.name == "timestamp" and kind != NULL:
                raise SqlError(273, "Cannot insert an explicit value into a timestamp column.")
            if columns[at].identity and verb == "UPDATE":
                raise SqlError(8102, f"Cannot update identity column '{name}'.")
            self.given[at] = self.storing(kind, columns[at])
        self.defaults: dict[int, Thunk] = {}
        # In the order of evaluation: computed columns read the others.
        self.generated: list[tuple[int, Thunk]] = []
        for at, column in enumerate(columns):
            if column.default:
                value = planner.constant(column.default)
                self.defaults[at] = mapped(value.get, self.storing(value.type, column))
            if column.type.name == "timestamp":
                self.generated.append((at, lambda: next(session.server.row_versions).to_bytes(8)))
            elif column.identity and verb == "INSERT":
                self.generated.append((at, self.identity(at, *column.identity)))
            elif column.default and verb == "INSERT" and at not in self.given:
                self.generated.append((at, self.defaults[at]))
        for at, column in enumerate(columns):
            if column.computed:
                self.generated.append((at, planner.value(column.computed, scope).get))
        self.required = [at for at, column in enumerate(columns) if not column.nullable]
        self.checks = [(name, planner.condition(node, scope)) for name, node in table.checks]
        self.keys = [(at, sort_key(columns[at].type)) for at in table.key]
        self.supplies_identity = any(columns[at].identity for at in self.given)

    def storing(self, kind: Type, column: Column) -> Function:
        place = f"table '{self.table.name}', column '{column.name}'"
        return converter(kind, column.type, column=place)

    def identity(self, at: int, seed: int, step: int) -> Thunk:
        table, supplied = self.table, at in self.given
        fit = to_number(NULL, table.columns[at].type)

        def advance() -> Any:
            last = table.last_identity
            following = seed if last is None else last + step
            value = self.source.row[at] if supplied else fit(following)
            if value is not None and (value - following) * step > -step * step:
                table.last_identity = int(value)
            return value

        return advance

    def build(self, values: Row, old: Row | None = None) -> Row:
        table = self.table
        row: Any = list(old) if old else [None] * (len(table.columns) + 1)
        self.source.row = row
        for (at, convert), value in zip(self.given.items(), values, strict=True):
            if value is DEFAULT:
                row[at] = self.defaults[at]() if at in self.defaults else None
            else:
                row[at] = value if value is None or convert is same else convert(value)
        for at, generate in self.generated:
            row[at] = generate()
        for at in self.required:
            if row[at] is None:
                place = f"column '{table.columns[at].name}', table '{table.name}'"
                reason = f"column does not allow nulls. {self.verb} fails."
                raise SqlError(515, f"Cannot insert the value NULL into {place}; {reason}")
        for name, check in self.checks:
            if check() is False:
                what = f'The {self.verb} statement conflicted with the CHECK constraint "{name}".'
                raise SqlError(547, f'{what} The conflict occurred in table "{table.name}".')
        if self.keys:
            row[-1] = tuple([key(row[at]) for at, key in self.keys])
        elif not old:
            row[-1] = next_id()
        return tuple(row)

    def store(self, old: Collection[Row], new: Iterable[Row]) -> int:
        table, leaving = self.table, {row[-1] for row in old}
        arriving: dict[Any, Row] = {}
        for row in new:
            key = row[-1]
            if key in arriving or (key in table.rows and key not in leaving):
                raise self.duplicate(row)
            arriving[key] = row
        for unique in table.uniques:
            staying = (row for key, row in table.rows.items() if key not in leaving)
            keys = [tuple(row[at] for at in unique) for row in (*staying, *arriving.values())]
            if len(set(keys)) < len(keys):
                raise SqlError(2627, f"Violation of UNIQUE KEY constraint in '{table.name}'.")
        table.swap(old, arriving.values())
        # Table variables take no part in transactions.
        if not table.name.name.startswith("@"):
            self.session.log(lambda: table.swap(arriving.values(), old))
        return max(len(old), len(arriving))

    def duplicate(self, row: Row) -> SqlError:
        table = self.table
        key = ", ".join(converter(table.columns[at].type, STRING)(row[at]) for at in table.key)
        return SqlError(
            2627,
            f"Violation of PRIMARY KEY constraint '{table.key_name}'. Cannot insert duplicate key"
            f" in object '{table.name.schema}.{table.name.name}'."
            f" The duplicate key value is ({key}).",
        )

    def insert(self, rows: Iterable[Row]) -> int:
        return self.store((), map(self.build, rows))


def bind_insert(session: Session, insert: Insert) -> Action:
    table, plan = target(session, insert.table), Planner(session).plan(insert.rows)
    has_identity = any(column.identity for column in table.columns)
    names, count = insert.columns, len(plan.columns)
    if names is None:
        names = [c.name for c in table.columns if not c.identity and not c.computed]
        if has_identity and count == len(names) + 1:
            message = f"An explicit value for the identity column in table '{table.name.name}' can"
            condition = "a column list is used and IDENTITY_INSERT is ON"
            raise SqlError(8101, f"{message} only be specified when {condition}.")
        if count != len(names):
            message = "Column name or number of supplied values does not match table definition."
            raise SqlError(213, message)
    elif count != len(names):
        number = (120 if insert.rows.parts[0].sources else 109) + (count > len(names))
        raise SqlError(number, "The number of values must match the number of INSERT columns.")
    given = [(name, column.type) for name, column in zip(names, plan.columns, strict=True)]
    writer = Writer(session, table, "INSERT", given)

    def run() -> int:
        allowed = session.options.identity_insert is table
        place = f"identity column in table '{table.name.name}' when IDENTITY_INSERT is set to"
        if writer.supplies_identity and not allowed:
            raise SqlError(544, f"Cannot insert explicit value for {place} OFF.")
        if allowed and not writer.supplies_identity:
            raise SqlError(545, f"Explicit value must be specified for {place} ON.")
        return writer.insert(plan.rows())

    return run


def bind_change(
    session: Session,
    change: Change,
    output: Callable[[list[Column], list[Row]], None] = lambda columns, rows: None,
) -> Action:
    planner = Planner(session)
    scope = planner.scope(change.rows.sources, None)
    aliased = [s for s in scope.sources if s.name.key == change.table.key]
    if not aliased:
        table = target(session, change.table)
        aliased = [source for source in scope.sources if source.table is table]
        if len(aliased) > 1:
            raise SqlError(8154, f"The table '{change.table}' is ambiguous.")
    if not aliased:
        aliased = [planner.source(From(change.table), None)]
        scope.sources.insert(0, aliased[0])
    source = aliased[0]
    if source.table is None:
        raise unsupported("writing through a view or a derived table")
    found = planner.join(scope, change.rows.conditions)
    values = [(name, planner.value(node, scope)) for name, node in change.assignments]
    verb = "UPDATE" if values else "DELETE"
    writer = Writer(session, source.table, verb, [(name, value.type) for name, value in values])

    def run() -> int:
        old: dict[Any, Row] = {}
        new: list[Row] = []
        for _ in found():
            row = source.row
            if row[-1] not in old:
                old[row[-1]] = row
                if values:
                    new.append(writer.build(tuple([value.get() for _, value in values]), row))
        count = writer.store(old.values(), new)
        if change.output:
            rows = new if change.output == "inserted" else old.values()
            try:
                output(writer.table.columns, [row[:-1] for row in rows])
            except (Cancelled, OSError):
                # The statement has not ended until its rows are sent.
                writer.store(new, old.values())
                raise
        return count

    return run
