"""Serves one connection's requests."""

import socket
import ssl
import sys
import traceback
from contextlib import suppress

from . import bulk, packets, tokens
from .catalog import Server
from .errors import Cancelled, ProtocolError, SqlError, unsupported
from .interpreter import INSERT, Interpreter
from .login import login
from .packets import Channel, Reader, from_utf16
from .rpc import remote_call
from .session import Session

BEGIN, COMMIT, ROLLBACK = 5, 7, 8


def check_headers(session: Session, reader: Reader) -> None:
    headers, descriptor = Reader(reader.take(reader.number(4) - 4)), None
    while headers.more():
        header = Reader(headers.take(headers.number(4) - 4))
        if header.number(2) == 2:
            descriptor = header.take(8)
    if descriptor is None:
        raise ProtocolError("the transaction descriptor header is missing")
    if descriptor != session.descriptor:
        message = "New request is not allowed to start because it should come with valid"
        raise SqlError(3989, f"{message} transaction descriptor.")


def manage_transaction(session: Session, reader: Reader) -> None:
    request, rest = reader.number(2), reader.data[reader.at :]
    if request == BEGIN and len(rest) == 2:
        session.options.isolation = rest[0] or session.options.isolation
        session.begin()
    elif request in (COMMIT, ROLLBACK) and rest == b"\0\0":
        session.end(commit=request == COMMIT)
    else:
        raise unsupported("named or chained transactions, or savepoints")


def handle(interpreter: Interpreter, kind: int, status: int, reader: Reader) -> None:
    session = interpreter.session
    expected, interpreter.expected_bulk = interpreter.expected_bulk, None
    if kind == packets.ATTENTION:
        session.reply.done(tokens.DONE, tokens.ACKNOWLEDGED)
    elif status & packets.IGNORE:
        session.reply.done(tokens.DONE, tokens.FAILED)
    elif expected and kind == packets.BULK:
        interpreter.done(INSERT, bulk.load(session, expected, reader))
    elif expected:
        message = "Bulk load data was expected but not sent. The batch will be terminated."
        raise SqlError(4022, message)
    elif kind in (packets.BATCH, packets.RPC, packets.TRANSACTION):
        check_headers(session, reader)
        if status & packets.RESET:
            session.reset()
        if kind == packets.BATCH:
            interpreter.batch(from_utf16(reader.data[reader.at :]))
        elif kind == packets.RPC:
            remote_call(interpreter, reader)
        else:
            manage_transaction(session, reader)
    else:
        raise ProtocolError(f"an unexpected message of type {kind}")


def converse(session: Session) -> None:
    interpreter, reply = Interpreter(session), session.reply
    while True:
        kind, status, data = reply.channel.receive()
        with session.server.lock:
            try:
                handle(interpreter, kind, status, Reader(data))
            except SqlError as error:
                interpreter.report(error)
                reply.done(tokens.DONEPROC if kind == packets.RPC else tokens.DONE, tokens.FAILED)
            except Cancelled:
                if session.options.xact_abort:
                    session.abandon()
                reply.done(tokens.DONE, tokens.ACKNOWLEDGED)
            session.command = ""
        reply.finish()


def farewell(reply: tokens.Reply, number: int, text: str) -> None:
    with suppress(OSError):
        reply.message(number, text, severity=20)
        reply.done(tokens.DONE, tokens.FAILED)
        reply.finish()


def serve(peer: socket.socket, server: Server, tls: ssl.SSLContext | None) -> None:
    channel = Channel(peer)
    reply = tokens.Reply(channel)
    try:
        if database := login(channel, server, tls, peer.getsockname()[1]):
            session = Session(server, database, reply)
            with server.lock:
                server.sessions[session.id] = session
            peer.settimeout(server.conduct.idle_seconds)
            converse(session)
    except OSError:
        # The client went away, or did not trust the certificate.
        pass
    except ProtocolError as error:
        print(f"tds: {error}", file=sys.stderr)
        farewell(reply, 4002, f"The incoming TDS protocol stream is incorrect: {error}.")
    except Exception as error:
        traceback.print_exc()
        farewell(reply, 3624, f"A fault in the test double: {error!r}")
    finally:
        with server.lock:
            if ended := server.sessions.pop(channel.session_id, None):
                ended.abandon()
        peer.close()
