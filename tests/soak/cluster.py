"""Two control planes and eight workers. Every connection between them passes a relay."""

import asyncio
import contextlib
import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .relay import Relay

LEASE = 3
TOKEN = "chief"
WORKERS = {"source-reader": 2, "sink-writer": 2, "lookup": 1, "transformer": 3}


def postgres_url(port: int | str) -> str:
    return f"postgres://mill:flour%3Bpower@127.0.0.1:{port}/postgres?sslmode=disable"


def free_port(taken: set[int]) -> int:
    """Below the range from which the system gives ports to connections, so that it stays free."""
    for port in range(20000 + os.getpid() % 5000, 32000):
        with contextlib.suppress(OSError):
            if port not in taken:
                socket.create_server(("127.0.0.1", port)).close()
                taken.add(port)
                return port
    raise RuntimeError("No port is free.")


def make_disk(folder: Path) -> Path:
    """A file system of its own, which can be made full."""
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8g", "none", folder], check=True)
    return folder


@dataclass
class Process:
    name: str
    command: list[str]
    variables: dict[str, str]
    log: Path
    child: subprocess.Popen[bytes] | None = None
    is_struck: bool = False

    def start(self) -> None:
        with self.log.open("ab") as log:
            # The kernel hangs up on a stopped process whose group has become an orphan.
            self.child = subprocess.Popen(
                self.command, env=self.variables, stdout=log, stderr=log, start_new_session=True
            )

    def signal(self, number: int) -> None:
        assert self.child
        self.child.send_signal(number)


class Cluster:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.files = make_disk(folder / "files")
        self.disks = [self.files]
        self.processes: list[Process] = []
        self.relays: list[Relay] = []
        self.ports: set[int] = set()
        self.planes = [free_port(self.ports) for _ in range(2)]
        # Those that ended by themselves, with their exit statuses.
        self.exits: list[tuple[str, int]] = []
        self.variables = {
            "GRISTMILL_TOKEN": TOKEN,
            "GRISTMILL_LEASE": str(LEASE),
            "GRISTMILL_STATE_KEY": "k" * 32,
            "GRISTMILL_FLOW_SPREAD_MIB": "0",
            "GRISTMILL_SERVER": f"127.0.0.1:{self.planes[0]},127.0.0.1:{self.planes[1]}",
            "IDENTITY_ENDPOINT": "http://127.0.0.1:1/",
            "IDENTITY_HEADER": "none",
        }

    async def relay(self, name: str, target: int) -> int:
        self.relays.append(relay := Relay(name, target))
        await relay.start()
        return relay.port

    async def listening(self, name: str, port: int) -> list[str]:
        outside = await self.relay(f"to {name}", port)
        return [f"--listen=127.0.0.1:{port}", f"--advertise=127.0.0.1:{outside}"]

    def add(self, name: str, options: list[str], variables: dict[str, str]) -> None:
        command = [self.binary, "serve", name.rsplit("-", 1)[0], f"--node={name}", *options]
        log = self.folder / f"{name}.log"
        self.processes.append(Process(name, command, self.variables | variables, log))
        self.processes[-1].start()

    async def start(self, state_port: int) -> None:
        for number, port in enumerate(self.planes):
            name = f"control-plane-{number}"
            state = postgres_url(await self.relay(f"{name} to the state", state_port))
            self.add(name, await self.listening(name, port), {"GRISTMILL_STATE": state})
        for name in [f"{role}-{at}" for role, count in WORKERS.items() for at in range(count)]:
            options = [f"--allow-folder={self.files}"]
            if name.startswith(("sink-writer", "transformer")):
                options += await self.listening(name, free_port(self.ports))
            ports = [await self.relay(f"{name} to a control plane", own) for own in self.planes]
            self.disks.append(scratch := make_disk(self.folder / name))
            servers = ",".join(f"127.0.0.1:{port}" for port in ports)
            self.add(name, options, {"GRISTMILL_SERVER": servers, "TMPDIR": str(scratch)})

    async def supervise(self) -> None:
        while True:
            await asyncio.sleep(0.2)
            for own in self.processes:
                if not own.is_struck and own.child and (status := own.child.poll()) is not None:
                    self.exits.append((own.name, status))
                    own.start()

    async def call(self, *arguments: str) -> None:
        """Runs the command until it succeeds."""
        for _ in range(100):
            pipe = subprocess.PIPE
            child = await asyncio.create_subprocess_exec(
                self.binary, *arguments, env=self.variables, stdout=pipe, stderr=subprocess.STDOUT
            )
            said, _ = await child.communicate()
            if child.returncode == 0:
                return
            await asyncio.sleep(0.3)
        raise RuntimeError(said.decode())

    def stop(self) -> None:
        for own in self.processes:
            assert own.child
            own.child.kill()
            own.child.wait()
        for disk in self.disks:
            subprocess.run(["umount", disk], check=True)
