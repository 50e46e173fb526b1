"""The faults. A seed gives their kinds, pauses and lengths; their targets vary."""

import asyncio
import random
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from .cluster import LEASE, Cluster, Process

WEIGHTS = {"reset": 33, "stall": 23, "freeze": 21, "kill": 18, "full disk": 4, "state restart": 1}


@dataclass
class Fault:
    kind: str
    target: str
    at: float


async def run(*command: str | Path) -> bool:
    child = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.DEVNULL)
    return await child.wait() == 0


class Injector:
    def __init__(self, cluster: Cluster, restart_state: str) -> None:
        self.cluster, self.restart_state = cluster, restart_state
        self.done: list[Fault] = []
        self.full: set[Path] = set()
        self.restarting = asyncio.Lock()

    async def inject(self, count: int, rate: float, seed: int) -> None:
        numbers = random.Random(seed)
        # Every kind comes at least once.
        kinds = [*WEIGHTS, *numbers.choices([*WEIGHTS], [*WEIGHTS.values()], k=count)][:count]
        numbers.shuffle(kinds)
        async with asyncio.TaskGroup() as group:
            for kind in kinds:
                await asyncio.sleep(numbers.expovariate(rate))
                # One in ten outlasts the lease.
                longest = LEASE * 1.6 if numbers.random() < 0.1 else 0.6
                seconds = numbers.uniform(0.7 if longest > LEASE else 0.05, 1) * longest
                group.create_task(self.strike(kind, seconds, random.Random(numbers.random())))

    async def strike(self, kind: str, seconds: float, numbers: random.Random) -> None:
        def note(target: str) -> None:
            self.done.append(Fault(kind, target, time.time()))

        cluster = self.cluster
        while True:
            processes = [own for own in cluster.processes if not own.is_struck]
            relays = [own for own in cluster.relays if own.connections and own.flowing.is_set()]
            # The stores' disk is as likely as all the scratch disks together.
            disks = cluster.disks + [cluster.files] * (len(cluster.disks) - 2)
            disks = [own for own in disks if own not in self.full]
            if processes and relays and disks:
                break
            await asyncio.sleep(0.05)
        process, relay = numbers.choice(processes), numbers.choice(relays)
        match kind:
            case "reset":
                note(relay.name)
                relay.reset()
            case "stall":
                note(relay.name)
                await relay.stall(seconds)
            case "freeze" | "kill":
                note(process.name)
                await self.stop(process, seconds, kind == "kill")
            case "full disk":
                disk = numbers.choice(disks)
                self.full.add(disk)
                # It refuses a size below what it holds, which may grow meanwhile.
                while not await resize(disk, max(shutil.disk_usage(disk).used, 4096)):
                    pass
                note(disk.name)
                await asyncio.sleep(seconds)
                assert await resize(disk, 8 << 30)
                self.full.remove(disk)
            case _:
                async with self.restarting:
                    note("PostgreSQL")
                    assert await run("bash", self.restart_state)

    async def stop(self, process: Process, seconds: float, is_killed: bool) -> None:
        process.is_struck = True
        process.signal(signal.SIGKILL if is_killed else signal.SIGSTOP)
        await asyncio.sleep(seconds)
        if is_killed:
            assert process.child
            process.child.wait()
            process.start()
        else:
            process.signal(signal.SIGCONT)
        process.is_struck = False


async def resize(disk: Path, size: int) -> bool:
    return await run("mount", "--options", f"remount,size={size}", disk)
