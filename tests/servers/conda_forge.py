"""Installs packages of conda-forge in a folder: conda_forge.py FOLDER NAME==VERSION..."""

import asyncio
import os
import sys

import rattler


async def install(folder: str, specs: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


asyncio.run(install(sys.argv[1], sys.argv[2:]))
# Rattler's threads can crash an interpreter that shuts down in the usual way.
os._exit(0)
