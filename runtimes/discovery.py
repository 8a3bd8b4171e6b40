"""Finds out which runtimes this machine has, and which of them a role may use. Nothing here spends anything."""

import asyncio
from pathlib import Path

from gauntlet.core.settings import Role, Settings
from gauntlet.runtimes.base import Availability, Runtime
from gauntlet.runtimes.provider_boundary import is_chosen, withheld
from gauntlet.runtimes.registry import HOST, create_runtime
from gauntlet.runtimes.routing import runtimes_for


class Discovery:
    """Probes each runtime once, when it is first asked about."""

    def __init__(self, settings: Settings, project: Path, host: Runtime | None) -> None:
        self._settings = settings
        self._project = project
        self._runtimes: dict[str, Runtime] = {HOST: host} if host else {}
        self._probes: dict[str, asyncio.Task[Availability]] = {}

    def runtime(self, name: str) -> Runtime:
        """Return a runtime that has been found usable."""
        return self._runtimes[name]

    async def probe(self, name: str) -> Availability:
        """Return what the runtime says of itself, whichever role wants it."""
        if name == HOST:
            return self._host_availability()
        if name not in self._probes:
            runtime = create_runtime(name, self._settings)
            self._runtimes[name] = runtime
            self._probes[name] = asyncio.create_task(runtime.probe(self._project))
        # Several calls may wait for one probe. Cancelling one of them must not cancel it for the rest.
        return await asyncio.shield(self._probes[name])

    async def for_role(self, name: str, role: Role) -> Availability:
        """Return a runtime's availability to one role. It is withheld if code would leave the user's provider."""
        available = await self.probe(name)
        if name == HOST or available.provider or is_chosen(name, role, self._settings):
            return available
        for other in runtimes_for(role, self._settings):
            # The host is a session of the user's Claude Code, so it has that CLI's provider.
            configured = await self.probe("claude" if other == HOST else other)
            if configured.provider:
                return withheld(available, configured)
        return available

    async def for_any_role(self, name: str) -> Availability:
        """Return a runtime's availability to the run as a whole. It is withheld only if no role may use it."""
        available = await self.probe(name)
        for role in self._settings.roles:
            if name not in runtimes_for(role, self._settings):
                continue
            available = await self.for_role(name, role)
            if available.usable:
                break
        return available

    def _host_availability(self) -> Availability:
        if HOST in self._runtimes:
            return Availability(runtime=HOST, usable=True, account="host", detail="this Claude Code session")
        return Availability(runtime=HOST, usable=False, detail="works only inside the Claude Code plugin")
