"""The grammar of statements."""

from . import syntax
from .datatypes import Type
from .errors import SqlError, unsupported
from .query_parser import QueryParser
from .syntax import Command, Declaration, Define, Name, Node, Query, Script, Select, Statement

ISOLATION_LEVELS = "READ UNCOMMITTED,READ COMMITTED,REPEATABLE READ,SERIALIZABLE,SNAPSHOT"
COLLATIONS = ("SQL_LATIN1_GENERAL_CP1_CI_AS", "DATABASE_DEFAULT")
SWITCHES = ("NOCOUNT", "XACT_ABORT", "FMTONLY")
# The double always behaves as if these were on.
ALWAYS_ON = """ANSI_NULLS ANSI_NULL_DFLT_ON ANSI_PADDING ANSI_WARNINGS ARITHABORT
    CONCAT_NULL_YIELDS_NULL CURSOR_CLOSE_ON_COMMIT QUOTED_IDENTIFIER""".split()


def parse(sql: str, parameters: str = "") -> Script:
    header, parser = Parser(parameters), Parser(sql)
    if header.tokens:
        parser.script.parameters = header.several(header.parameter)
        header.take("end")
        parser.declared = header.declared
    if parser.at_identifier() and parser.peek().key != "THROW":
        # The first statement of a batch may call a procedure without EXEC.
        parser.script.statements.append(parser.execute())
    parser.script.statements += parser.statements()
    parser.take("end")
    return parser.script


class Parser(QueryParser):
    def statements(self) -> list[Statement]:
        statements: list[Statement] = []
        while self.peek() is not self.end and self.peek().key != "END":
            if not self.accept(";"):
                statements += self.statement()
        return statements

    def statement(self) -> list[Statement]:
        """A block or DECLARE stands for any number of statements."""
        if self.accept("DECLARE"):
            variables = self.several(self.declaration)
            self.script.variables += variables
            assigned = [(v.name.lower(), v.default) for v in variables if v.default]
            return [Query([Select([(node, "")], variables=[name])]) for name, node in assigned]
        if self.accept("BEGIN", "TRY"):
            body = self.statements()
            self.expect("END", "TRY", "BEGIN", "CATCH")
            handler = self.statements()
            self.expect("END", "CATCH")
            return [syntax.Try(body, handler)]
        if self.peek(1).key not in ("TRAN", "TRANSACTION") and self.accept("BEGIN"):
            if self.peek().key == "END":
                raise self.incorrect()
            block = self.statements()
            self.expect("END")
            return block
        return [self.single()]

    def single(self) -> Statement:
        if self.peek().key == "SELECT":
            return self.query(statement=True)
        verb = self.peek().key
        self.at += 1
        match verb:
            case "INSERT":
                return self.insert_bulk() if self.accept("BULK") else self.insert()
            case "UPDATE":
                table = self.table()
                self.expect("SET")
                assignments, output = self.several(self.assignment), self.output()
                return syntax.Change(table, assignments, self.clauses(Select()), output)
            case "DELETE":
                self.accept("FROM")
                table, output = self.table(), self.output()
                return syntax.Change(table, [], self.clauses(Select()), output)
            case "CREATE":
                return self.create()
            case "ALTER" if self.accept("TABLE"):
                altered = syntax.CreateTable(self.table(), False)
                if not (adds := self.accept("ADD")):
                    self.expect("ALTER", "COLUMN")
                self.column(altered)
                return syntax.AlterTable(altered, adds)
            case "DROP":
                kind = self.take("word").upper().replace("PROCEDURE", "PROC")
                if kind not in ("TABLE", "VIEW", "PROC", "DATABASE"):
                    raise unsupported(f"DROP {kind}")
                if_exists = self.accept("IF", "EXISTS")
                return Define(f"DROP {kind}", self.several(self.table), if_exists)
            case "TRUNCATE":
                self.expect("TABLE")
                return Define("TRUNCATE TABLE", [self.table()])
            case "IF":
                condition, then = self.condition(), self.statement()
                self.accept(";")
                return syntax.If(condition, then, self.statement() if self.accept("ELSE") else [])
            case "SET":
                return self.set()
            case "EXEC" | "EXECUTE":
                return self.execute()
            case "BEGIN" | "COMMIT" | "ROLLBACK":
                self.either("TRAN", "TRANSACTION", "WORK")
                if self.at_identifier():
                    raise unsupported("named transactions")
                return Command(verb)
            case "USE":
                return Command(verb, value=self.identifier())
            case "PRINT":
                return Command(verb, [self.expression()])
            case "WAITFOR":
                self.expect("DELAY")
                return Command(verb, [self.constant()])
            case "RAISERROR":
                args = self.listed(self.constant)
                if len(args) < 3:
                    raise SqlError(102, "Incorrect syntax near ')'.")
                return Command(verb, args)
            case "THROW" if self.peek().key == ";":
                return Command(verb)
            case "THROW" if self.at == 1 or self.peek(-2).key != "END":
                args = self.several(self.constant)
                if len(args) != 3:
                    raise self.incorrect()
                return Command(verb, args)
            case "RETURN":
                valued = self.peek().kind in ("number", "variable") or self.peek().key in ("(", "-")
                return Command(verb, [self.expression()] if valued else [])
        self.at -= 1
        raise self.unexpected()

    def output(self) -> str:
        if not self.accept("OUTPUT"):
            return ""
        rows = self.either("INSERTED", "DELETED")
        if not rows or not self.accept(".", "*"):
            raise unsupported("OUTPUT of anything but inserted.* or deleted.*")
        return rows.lower()

    def storage(self) -> str:
        if self.accept("WITH", "(", "HEAP", ")"):
            return "HEAP"
        distributed = self.accept("WITH", "(", "DISTRIBUTION", "=", "ROUND_ROBIN", ")")
        return "DISTRIBUTION" if distributed else ""

    def at_constant(self) -> bool:
        token = self.peek()
        kinds = ("number", "string", "binary", "variable")
        return token.kind in kinds or token.key in ("NULL", "-", "+")

    def constant(self) -> Node:
        """A literal or a variable, where T-SQL takes no other expression."""
        if not self.at_constant():
            raise self.incorrect()
        return self.factor()

    def assignment(self) -> tuple[str, Node]:
        column = self.name().name
        self.expect("=")
        return column, self.expression_or_default()

    def insert(self) -> syntax.Insert:
        self.accept("INTO")
        table, columns = self.table(), self.column_list() or None
        if not columns and self.accept("DEFAULT", "VALUES"):
            return syntax.Insert(table, [], Query([Select()]))
        if self.peek().key in ("EXEC", "EXECUTE"):
            raise unsupported("INSERT ... EXEC")
        if not self.accept("VALUES"):
            return syntax.Insert(table, columns, self.query())
        rows = self.values(defaults=True)
        if len(rows.parts) > 1000:
            message = "The number of row value expressions in the INSERT statement exceeds"
            raise SqlError(10738, f"{message} the maximum allowed number of 1000 row values.")
        return syntax.Insert(table, columns, rows)

    def insert_bulk(self) -> syntax.InsertBulk:
        def column() -> tuple[str, Type]:
            name, kind = self.identifier(), self.type()
            if self.accept("COLLATE") and self.identifier().upper() not in COLLATIONS:
                raise unsupported(f"the collation {self.peek(-1).text}")
            return name, kind

        def option() -> str:
            # Without locks or triggers, TABLOCK and FIRE_TRIGGERS have nothing to change.
            known = self.either("CHECK_CONSTRAINTS", "KEEP_NULLS", "TABLOCK", "FIRE_TRIGGERS")
            if not known:
                raise unsupported(f"the bulk option {self.peek().text}")
            return known

        table, columns = self.table(), self.listed(column)
        return syntax.InsertBulk(table, columns, self.listed(option) if self.accept("WITH") else [])

    def set(self) -> Statement:
        if self.peek().kind == "variable":
            name = self.variable()
            self.expect("=")
            return Query([Select([(self.expression(), "")], variables=[name])])
        if self.accept("TRANSACTION", "ISOLATION", "LEVEL"):
            for level, words in enumerate(ISOLATION_LEVELS.split(","), 1):
                if self.accept(*words.split()):
                    return Command("SET", value={"isolation": level})
            raise self.incorrect()
        if self.accept("IDENTITY_INSERT"):
            return Command("IDENTITY_INSERT", value=(self.table(), self.switch()))
        if self.accept("TEXTSIZE"):
            if self.integer() not in (-1, 2**31 - 1):
                raise unsupported("a limit on TEXTSIZE")
            return Command("SET", value={})
        options = self.several(lambda: self.take("word").upper())
        on = self.peek().key == "ON"
        for option in options:
            if option not in SWITCHES and not (on and option in ALWAYS_ON):
                raise unsupported(f"SET {option} {self.peek().text}")
        self.switch()
        return Command("SET", value={name.lower(): on for name in options if name in SWITCHES})

    def switch(self) -> bool:
        if self.accept("ON"):
            return True
        self.expect("OFF")
        return False

    def execute(self) -> syntax.Execute:
        if self.peek().key == "(":
            raise unsupported("EXEC of a string")
        status = ""
        if self.peek().kind == "variable":
            status = self.variable()
            self.expect("=")
        procedure = self.name()
        passes = self.at_constant() or self.peek().key == "DEFAULT"
        return syntax.Execute(procedure, self.several(self.argument) if passes else [], status)

    def argument(self) -> tuple[str, Node, bool]:
        name = ""
        if self.peek(1).key == "=":
            name = self.take("variable")
            self.expect("=")
        value = Node("default") if self.accept("DEFAULT") else self.constant()
        output = bool(self.either("OUTPUT", "OUT"))
        if output and value.op != "variable":
            message = "Cannot use the OUTPUT option when passing a constant to a stored procedure."
            raise SqlError(179, message)
        return name, value, output

    def declaration(self) -> Declaration:
        name = self.take("variable")
        if name.lower() in self.declared:
            raise SqlError(134, f"The variable name '{name}' has already been declared.")
        self.accept("AS")
        if self.peek().key in ("TABLE", "CURSOR"):
            raise unsupported(f"DECLARE ... {self.peek().key}")
        kind, default = self.type_or_name(), self.expression() if self.accept("=") else None
        self.declared.add(name.lower())
        return Declaration(name, kind, default)

    def parameter(self) -> Declaration:
        parameter = self.declaration()
        parameter.output = bool(self.either("OUTPUT", "OUT"))
        parameter.readonly = self.accept("READONLY")
        if isinstance(parameter.type, Name) and not parameter.readonly:
            message = f'The table-valued parameter "{parameter.name}" must be declared'
            raise SqlError(352, f"{message} with the READONLY option.")
        if parameter.readonly and not isinstance(parameter.type, Name):
            raise SqlError(346, f'The parameter "{parameter.name}" can not be declared READONLY.')
        return parameter

    def create(self) -> Statement:
        first = self.at == 1 and not self.declared
        kind = self.take("word").upper()
        if kind in ("PROC", "PROCEDURE", "VIEW", "SCHEMA") and not first:
            raise SqlError(111, f"'CREATE {kind}' must be the first statement in a query batch.")
        match kind:
            case "DATABASE":
                return Define("CREATE DATABASE", [Name(self.identifier())])
            case "SCHEMA":
                return self.alone(Define("CREATE SCHEMA", [Name(self.identifier())]))
            case "TABLE" | "TYPE":
                return self.create_table(kind == "TYPE")
            case "VIEW":
                name, columns = self.name(), self.column_list()
                self.expect("AS")
                return self.alone(syntax.CreateView(name, columns, self.inner_query()))
            case "PROC" | "PROCEDURE":
                return self.create_procedure()
            case "PARTITION" if self.accept("FUNCTION"):
                function, input_type = self.identifier(), self.within(self.type)
                self.expect("AS", "RANGE")
                right = self.either("LEFT", "RIGHT") == "RIGHT"
                self.expect("FOR", "VALUES")
                boundaries = self.listed(self.expression)
                return syntax.CreatePartitionFunction(function, input_type, right, boundaries)
            case "PARTITION" if self.accept("SCHEME"):
                scheme = self.identifier()
                self.expect("AS", "PARTITION")
                function = self.identifier()
                if not self.accept("ALL", "TO") or self.within(self.identifier) != "PRIMARY":
                    raise unsupported("filegroups other than ALL TO ([PRIMARY])")
                return Define("CREATE PARTITION SCHEME", [Name(scheme), Name(function)])
        raise unsupported(f"CREATE {kind}")

    def alone(self, statement: Statement) -> Statement:
        self.accept(";")
        self.take("end")
        return statement

    def create_procedure(self) -> syntax.CreateProcedure:
        name, outer, body = self.name(), self.script, Script()
        if self.peek().key == "(":
            body.parameters = self.listed(self.parameter)
        elif self.peek().kind == "variable":
            body.parameters = self.several(self.parameter)
        self.expect("AS")
        self.script = body
        body.statements = self.statements()
        self.script = outer
        return syntax.CreateProcedure(name, body)

    def create_table(self, is_type: bool) -> syntax.CreateTable | Query:
        table = syntax.CreateTable(self.table(), is_type)
        if storage := self.storage():
            self.expect("AS")
            query = self.query()
            query.parts[0].into, query.parts[0].storage = table.name, storage
            return query
        if is_type:
            self.expect("AS", "TABLE")
        self.expect("(")
        while True:
            if not self.constraint(table, None):
                self.column(table)
            if not self.accept(",") or (self.peek().key == ")" and not is_type):
                break
        self.expect(")")
        table.storage = self.storage()
        if not is_type and self.accept("ON"):
            place = self.identifier()
            if place.upper() != "PRIMARY":
                table.partitioning = place, self.within(self.identifier)
        return table

    def column(self, table: syntax.CreateTable) -> None:
        column = syntax.ColumnDefinition(self.identifier())
        table.columns.append(column)
        if self.accept("AS"):
            column.computed = self.expression()
            self.accept("PERSISTED")
            return
        column.type = self.type()
        while True:
            if self.accept("NOT", "NULL"):
                column.nullable = False
            elif self.accept("NULL"):
                column.nullable = True
            elif self.accept("IDENTITY"):
                column.identity = 1, 1
                if self.accept("("):
                    seed = self.integer()
                    self.expect(",")
                    column.identity = seed, self.integer()
                    self.expect(")")
            elif not self.constraint(table, column):
                return

    def constraint(self, table: syntax.CreateTable, column: syntax.ColumnDefinition | None) -> bool:
        name = self.identifier() if self.accept("CONSTRAINT") else ""

        def key_column() -> str:
            key = self.identifier()
            self.accept("ASC")
            return key

        if self.accept("PRIMARY", "KEY"):
            self.accept("CLUSTERED")
            table.keys.append((name, [column.name] if column else self.listed(key_column)))
        elif self.accept("UNIQUE"):
            table.uniques.append([column.name] if column else self.listed(key_column))
        elif self.accept("CHECK"):
            table.checks.append((name, self.within(self.condition)))
        elif column and self.accept("DEFAULT"):
            column.default = self.expression()
        elif name or self.peek().key in ("FOREIGN", "INDEX"):
            raise self.unexpected()
        else:
            return False
        return True
