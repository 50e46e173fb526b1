"""PRELOGIN and LOGIN7."""

import ssl
import struct

from . import tokens
from .catalog import Database, Server
from .errors import ProtocolError, SqlError
from .packets import LOGIN, PRELOGIN, Channel, Reader, from_utf16, prefixed
from .wire import COLLATION

USER, PASSWORD = "mill", "flour;power"
VERSION = bytes([16, 0, 16, 0])
OFF, ON, NOT_SUPPORTED, REQUIRED = range(4)
ROUTING = 20
UNSCRAMBLE = bytes((b ^ 0xA5) >> 4 | (b ^ 0xA5) << 4 & 0xF0 for b in range(256))


def expect(channel: Channel, wanted: int) -> bytes:
    kind, _, data = channel.receive()
    if kind != wanted:
        raise ProtocolError(f"a message of type {kind} instead of {wanted}")
    return data


def prelogin(channel: Channel, tls: ssl.SSLContext | None, break_tls: bool) -> int:
    """Returns the encryption agreed on."""
    data = expect(channel, PRELOGIN)
    reader, asked = Reader(data), None
    while (option := reader.number()) != 0xFF:
        offset, _ = struct.unpack(">HH", reader.take(4))
        if option == 1:
            asked = Reader(data, offset).number()
    if asked not in (OFF, ON, NOT_SUPPORTED, REQUIRED):
        raise ProtocolError(f"encryption option {asked}")
    agreed = NOT_SUPPORTED if tls is None else ON if asked == REQUIRED else asked
    # Version, encryption, instance, thread and MARS.
    options = [VERSION + b"\0\0", bytes([agreed]), b"\0", b"", b"\0"]
    reply, offset = bytearray(), 5 * len(options) + 1
    for option, value in enumerate(options):
        reply += struct.pack(">BHH", option, offset, len(value))
        offset += len(value)
    channel.send(reply + b"\xff" + b"".join(options))
    if tls and agreed != NOT_SUPPORTED:
        if break_tls:
            raise ConnectionAbortedError
        channel.start_tls(tls)
    return agreed


def login(
    channel: Channel, server: Server, tls: ssl.SSLContext | None, port: int
) -> Database | None:
    """Returns the session's database, or nothing if the login is refused."""
    conduct = server.conduct
    encryption = prelogin(channel, tls, conduct.break_tls)
    data = expect(channel, LOGIN)
    if encryption == OFF:
        channel.tls = None
    length, version, packet_size = struct.unpack("<III", Reader(data).take(12))
    if length != len(data) or version >> 24 not in (0x73, 0x74):
        raise ProtocolError("LOGIN7 has a wrong length, or is not of TDS 7.3 or 7.4")

    def field(at: int) -> bytes:
        offset, units = struct.unpack("<HH", Reader(data, at).take(4))
        return Reader(data, offset).take(2 * units)

    user, password = from_utf16(field(40)), from_utf16(field(44).translate(UNSCRAMBLE))
    name = from_utf16(field(68)) or "master"
    with server.lock:
        conduct.refuse_logins -= 1
        conduct.ignore_logins -= 1
        refused, ignored = conduct.refuse_logins >= 0, conduct.ignore_logins >= 0
        database = server.databases.get(name.lower())
        channel.session_id = next(server.session_ids)
    failed = SqlError(18456, f"Login failed for user '{user}'.")
    reply = tokens.Reply(channel)
    if ignored:
        channel.receive()
    elif conduct.instance and from_utf16(field(52)) != f"localhost\\{conduct.instance}":
        route = struct.pack("<BH", 0, port) + prefixed(f"localhost\\{conduct.instance}", 2)
        reply.change(ROUTING, struct.pack("<H", len(route)) + route, b"\0\0")
        reply.finish()
        return None
    elif refused:
        message = f"Database '{name}' on server '{tokens.SERVER}' is not currently available."
        reply.error(SqlError(40613, f"{message} Please retry the connection later."))
    elif (user.lower(), password) != (USER, PASSWORD):
        reply.error(failed)
    elif database is None:
        message = f'Cannot open database "{name}" requested by the login. The login failed.'
        reply.error(SqlError(4060, message))
        reply.error(failed)
    else:
        packet_size = min(max(packet_size or 4096, 512), 32767)
        reply.change(tokens.DATABASE, prefixed(database.name), prefixed("master"))
        reply.change(tokens.COLLATION, b"\5" + COLLATION)
        product = prefixed("Microsoft SQL Server") + VERSION
        reply.sized(tokens.LOGINACK, b"\1" + version.to_bytes(4, "big") + product)
        reply.change(tokens.PACKET_SIZE, prefixed(str(packet_size)), prefixed("4096"))
        reply.finish()
        channel.packet_size = packet_size
        return database
    reply.done(tokens.DONE, tokens.FAILED)
    reply.finish()
    return None
