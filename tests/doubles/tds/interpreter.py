"""Runs batches and procedures, and reports the outcome of each statement."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import analysis, editions, syntax, tokens
from .arguments import Argument, pair, pass_in, pass_out, text_argument
from .bulk import bind_bulk
from .catalog import Column, Database, Row
from .commands import Return, perform
from .convert import convert, converter
from .datatypes import INT
from .definitions import define, select_into
from .errors import Reach, SqlError, unsupported
from .expressions import Plan, Scope
from .parser import parse
from .queries import Planner, concrete
from .session import Session, Variable
from .syntax import Name, Script, Statement
from .writes import bind_change, bind_insert

# The CurCmd of DONE tokens.
CONDITION, SELECT, SELECT_INTO, INSERT, DELETE, UPDATE, EXECUTE = 192, 193, 194, 195, 196, 197, 224


class Aborted(Exception):
    """An error that ends a scope or the whole batch has been reported."""

    def __init__(self, reach: Reach) -> None:
        self.reach = reach


class Caught(Exception):
    """An error on its way to a CATCH block."""

    def __init__(self, error: SqlError) -> None:
        self.error = error


@contextmanager
def compiling() -> Iterator[None]:
    """An error raised in here ends the scope, not only the statement."""
    try:
        yield
    except SqlError as error:
        if error.reach is Reach.STATEMENT:
            error.reach = Reach.SCOPE
        raise


class Interpreter:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.reply = session.reply
        self.expected_bulk: syntax.InsertBulk | None = None
        # How deep in procedures, system ones included, the running statement is.
        self.depth = 0
        # How deep in TRY blocks it is, and the errors that CATCH blocks are handling.
        self.tries = 0
        self.caught: list[SqlError] = []

    def report(self, error: SqlError) -> Reach:
        session = self.session
        error.procedure = error.procedure or session.frame.procedure
        if self.tries:
            raise Caught(error)
        self.reply.error(error, error.procedure)
        session.rowcount = 0
        if error.reach is Reach.TRANSACTION or session.options.xact_abort:
            session.abandon()
            return Reach.BATCH
        return error.reach

    def done(self, command: int = 0, count: int | None = None, failed: bool = False) -> None:
        self.session.rowcount = count or 0
        quiet = self.session.options.nocount
        if quiet and self.depth and not failed:
            return
        status = tokens.FAILED * failed | tokens.COUNTED * (count is not None and not quiet)
        token = tokens.DONEINPROC if self.depth else tokens.DONE
        self.reply.done(token, status, command, count or 0)

    def batch(self, sql: str) -> None:
        try:
            script = parse(sql)
            self.session.declare(script)
            self.run(script)
        except Aborted:
            self.reply.done(tokens.DONE, tokens.FAILED)

    def run(self, script: Script) -> int:
        try:
            with compiling():
                analysis.compile_script(self.session, script)
            self.block(script.statements)
        except Return as returned:
            return returned.status
        except SqlError as error:
            raise Aborted(self.report(error)) from None
        return 0

    def block(self, statements: list[Statement]) -> None:
        for statement in statements:
            with self.session.unlocked():
                self.reply.pause()
            self.session.command = "SELECT"
            try:
                self.statement(statement)
            except SqlError as error:
                if (reach := self.report(error)) is not Reach.STATEMENT:
                    raise Aborted(reach) from None
                if isinstance(statement, syntax.Insert | syntax.Change):
                    self.reply.message(3621, "The statement has been terminated.")
                self.done(failed=True)

    def statement(self, statement: Statement) -> None:
        session = self.session
        if session.options.fmtonly and not isinstance(statement, syntax.Query | syntax.Command):
            raise unsupported("FMTONLY for anything but SELECT")
        editions.check(session.server.conduct.edition, statement)
        match statement:
            case syntax.Try(body, handler):
                self.attempt(body, handler)
            case syntax.Command("THROW", []) if self.caught:
                self.caught[-1].reach = Reach.BATCH
                raise self.caught[-1]
            case syntax.Query():
                self.query(statement)
            case syntax.Insert():
                with compiling():
                    action = bind_insert(session, statement)
                self.done(INSERT, action())
            case syntax.Change():
                with compiling():
                    action = bind_change(session, statement, self.send)
                self.done(UPDATE if statement.assignments else DELETE, action())
            case syntax.InsertBulk():
                with compiling():
                    bind_bulk(session, statement)
                self.expected_bulk = statement
                self.done()
            case syntax.If(condition, then, otherwise):
                with compiling():
                    test = Planner(session).condition(condition, Scope())
                branch = then if test() else otherwise
                self.done(CONDITION)
                self.block(branch)
            case syntax.Execute():
                self.execute(statement)
            case syntax.Command():
                perform(session, statement)
                self.done()
            case _:
                if isinstance(statement, syntax.CreateProcedure):
                    with session.scope(session.options.database):
                        session.declare(statement.script)
                        analysis.compile_script(session, statement.script)
                define(session, statement)
                self.done()

    def attempt(self, body: list[Statement], handler: list[Statement]) -> None:
        try:
            self.tries += 1
            try:
                self.block(body)
            finally:
                self.tries -= 1
        except Caught as caught:
            self.caught.append(caught.error)
            try:
                self.block(handler)
            finally:
                self.caught.pop()

    def send(self, columns: list[Column], rows: list[Row]) -> None:
        with self.session.unlocked():
            self.reply.result(columns, rows)

    def query(self, query: syntax.Query) -> None:
        session, first = self.session, query.parts[0]
        with compiling():
            plan = Planner(session).plan(query)
        if session.options.fmtonly:
            plan = Plan(plan.columns, lambda: iter(()))
        if first.into:
            self.done(SELECT_INTO, select_into(session, first.into, plan))
        elif first.variables:
            variables, count = [session.variable(name) for name in first.variables], 0
            pairs = zip(plan.columns, variables, strict=True)
            functions = [converter(column.type, variable.type) for column, variable in pairs]
            for row in plan.rows():
                count += 1
                for variable, function, value in zip(variables, functions, row, strict=True):
                    variable.value = None if value is None else function(value)
            self.done(SELECT, count)
        else:
            rows: list[Row] = []
            try:
                rows.extend(plan.rows())
            except SqlError:
                # The rows before the one that failed still reach the client.
                self.send(concrete(plan.columns), rows)
                raise
            self.result(concrete(plan.columns), rows)

    def result(self, columns: list[Column], rows: list[Row]) -> None:
        self.send(columns, rows)
        self.done(SELECT, len(rows))
        if self.depth and self.session.options.nocount:
            # NOCOUNT leaves the token that ends a result.
            self.reply.done(tokens.DONEINPROC, 0, SELECT, len(rows))

    def execute(self, statement: syntax.Execute) -> None:
        session, arguments = self.session, []
        for name, node, output in statement.arguments:
            if node.op == "variable":
                arguments.append(Argument(name, session.frame.variables[node.value], output))
            elif node.op == "default":
                arguments.append(Argument(name, None))
            else:
                value = Planner(session).constant(node)
                arguments.append(Argument(name, Variable(value.type, value.get())))
        status = self.call(statement.procedure, arguments)
        if status is not None and statement.status:
            variable = session.variable(statement.status)
            variable.value = convert(status, INT, variable.type)
        failed = tokens.FAILED * (status is None)
        if not self.depth:
            if status is not None:
                self.reply.status(status)
            self.reply.done(tokens.DONEPROC, failed, EXECUTE)
        elif failed or not session.options.nocount:
            self.reply.done(tokens.DONEINPROC, failed, EXECUTE)

    def call(self, name: Name, arguments: list[Argument]) -> int | None:
        """Gives the return status, or nothing if the call failed."""
        self.depth += 1
        try:
            return self.dispatch(name, arguments)
        except SqlError as error:
            reach = self.report(error)
        except Aborted as aborted:
            reach = aborted.reach
        finally:
            self.depth -= 1
        if reach is Reach.BATCH:
            raise Aborted(reach)
        return None

    def dispatch(self, name: Name, arguments: list[Argument]) -> int:
        session = self.session
        database = session.database(name) or session.options.database
        match name.key:
            case "dbo" | "sys", "sp_executesql":
                if not arguments:
                    message = "Procedure or function 'sp_executesql' expects parameter '@statement'"
                    raise SqlError(201, f"{message}, which was not supplied.")
                texts = zip(arguments, ("@statement", "@params"), strict=False)
                script = parse(*(text_argument(*text) for text in texts))
                return self.invoke("", database, script, arguments[2:])
            case "dbo" | "sys", "sp_describe_first_result_set":
                self.result(analysis.DESCRIPTION, analysis.describe(session, arguments))
                return 0
            case "dbo" | "sys", "sp_getapplock":
                named = {argument.name.lower(): argument.value for argument in arguments}
                match named.get("@resource"), named.get("@lockmode"):
                    case Variable(_, str(resource)), Variable(_, "Exclusive"):
                        return session.take_application_lock(f"{database.name} {resource}")
                raise unsupported("application locks other than exclusive ones")
            case "dbo" | "sys", "sp_pkeys":
                self.result(analysis.PRIMARY_KEY, analysis.primary_key(database, arguments))
                return 0
        procedure = analysis.find_procedure(session, name)
        return self.invoke(procedure.name.name, database, procedure.script, arguments)

    def invoke(self, name: str, database: Database, script: Script, args: list[Argument]) -> int:
        session, before = self.session, self.session.trancount
        given = pair(name, script.parameters, args)
        with session.scope(database, name):
            session.declare(script)
            pass_in(session, script.parameters, given)
            try:
                status = self.run(script)
            except Aborted as aborted:
                if aborted.reach is Reach.SCOPE:
                    self.check_trancount(before)
                raise
            pass_out(session, given)
            self.check_trancount(before)
        return status

    def check_trancount(self, before: int) -> None:
        if (after := self.session.trancount) != before:
            message = (
                "Transaction count after EXECUTE indicates a mismatching number of BEGIN and"
                f" COMMIT statements. Previous count = {before}, current count = {after}."
            )
            self.reply.error(SqlError(266, message), self.session.frame.procedure)
            raise Aborted(Reach.SCOPE)
