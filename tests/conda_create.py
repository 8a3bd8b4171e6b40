"""Installs a package from conda-forge where there is no micromamba: conda_create.py FOLDER PACKAGE [PLATFORM]"""

import asyncio
import os
import sys

import rattler


async def create(folder, package, platform=None):
    target = rattler.Platform(platform) if platform else rattler.Platform.current()
    machine = [] if platform else rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], platforms=[target, "noarch"], virtual_packages=machine)
    await rattler.install(records, folder, platform=target, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(*sys.argv[1:]))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.
