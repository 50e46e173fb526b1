"""A TCP relay on loopback, whose connections can be reset or stalled."""

import asyncio
import contextlib
import socket
import struct


class Relay:
    def __init__(self, name: str, target: int) -> None:
        self.name, self.target, self.port = name, target, 0
        self.connections: set[tuple[asyncio.StreamWriter, asyncio.StreamWriter]] = set()
        self.flowing = asyncio.Event()
        self.flowing.set()

    async def start(self) -> None:
        self.server = await asyncio.start_server(self.serve, "127.0.0.1", 0)
        self.port = self.server.sockets[0].getsockname()[1]

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            answers, onward = await asyncio.open_connection("127.0.0.1", self.target)
        except OSError:
            return abort(writer)
        self.connections.add((writer, onward))
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(self.pump(reader, onward), self.pump(answers, writer))
        self.connections.discard((writer, onward))

    async def pump(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 18):
                await self.flowing.wait()
                writer.write(data)
                await writer.drain()
        await self.flowing.wait()
        writer.close()

    def reset(self) -> None:
        for ends in list(self.connections):
            for end in ends:
                abort(end)

    async def stall(self, seconds: float) -> None:
        """What was sent meanwhile still arrives, late."""
        self.flowing.clear()
        await asyncio.sleep(seconds)
        self.flowing.set()


def abort(writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.transport.abort()
