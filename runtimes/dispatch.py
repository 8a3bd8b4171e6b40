"""Sends each call to its runtime. This is the only place that retries or falls back."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from gauntlet.core.records.calls import Route
from gauntlet.core.settings import Role, Settings
from gauntlet.core.status import GauntletError, Paused
from gauntlet.core.text import one_line
from gauntlet.runtimes.base import Availability, ErrorKind, Meter, ModelError, Request, Runtime
from gauntlet.runtimes.provider_boundary import is_chosen, withheld
from gauntlet.runtimes.registry import HOST, provider
from gauntlet.runtimes.replay import Replay
from gauntlet.runtimes.retries import PASSING, retrying
from gauntlet.runtimes.routing import escalation_order, models_for, runtimes_for, standard_model

OpenMeter = Callable[[Route], AbstractAsyncContextManager[Meter]]

SCRIPTED = Route(runtime="replay", model="script", account="script")
UNKNOWN_RESET_SECONDS = 900
SHORTEST_KEY = 8


class Dispatcher:
    def __init__(
        self,
        settings: Settings,
        announce: Callable[[str], None],
        replay: Path | None = None,
        host: Runtime | None = None,
        project: Path | None = None,
    ) -> None:
        """`project` is the user's checkout, which is the current folder unless it is given."""
        self._settings = settings
        self._project = project or Path.cwd()
        self._announce = announce
        self._announced: set[str] = set()
        self._replay = Replay(replay) if replay else None
        self._runtimes: dict[str, Runtime] = {HOST: host} if host else {}
        self._probes: dict[str, asyncio.Task[Availability]] = {}
        self._rejected: dict[tuple[str, str], str] = {}

    async def prepare(self, roles: Sequence[Role]) -> dict[Role, Route]:
        """Where each role will run and what it bills. Spends nothing."""
        if self._replay:
            return dict.fromkeys(roles, SCRIPTED)
        routes = await asyncio.gather(*(anext(self._routes(role), None) for role in roles))
        found = {role: route for role, route in zip(roles, routes, strict=True) if route}
        if stranded := [role for role in roles if role not in found]:
            raise await self._nowhere_to_run(stranded[0])
        for route in found.values():
            await self._announce_account(route)
        return found

    async def survey(self) -> list[Availability]:
        return await asyncio.gather(*(self._for_any_role(name) for name in self._settings.runtimes if name != HOST))

    async def call(self, request: Request, open_meter: OpenMeter) -> object:
        if self._replay:
            return await self._try(self._replay, SCRIPTED, request, open_meter)
        # File names that are not UTF-8 leave characters in a prompt that no API takes.
        system, prompt = (text.encode(errors="replace").decode() for text in (request.system, request.prompt))
        request = replace(request, system=system, prompt=prompt)
        failure, is_fresh = "", True

        async def once(route: Route) -> object:
            nonlocal is_fresh
            if not is_fresh:
                await request.reset()
            is_fresh = False
            return await self._try(self._runtimes[route.runtime], route, request, open_meter)

        passing: list[ModelError] = []
        async for route in self._routes(request.step.role, request.escalated):
            await self._announce_account(route, failure)
            try:
                return await self._persist(route, partial(once, route))
            except ModelError as fault:
                failure = f"{route.model} on {route.runtime} failed ({fault})."
                if fault.kind in PASSING:
                    passing.append(fault)
                elif fault.kind is ErrorKind.REJECTED:
                    self._rejected[route.runtime, route.model] = str(fault)
                elif fault.kind is not ErrorKind.USAGE_LIMIT:
                    raise
        if passing:
            until = min((fault.retry_at for fault in passing if fault.retry_at), default=None)
            raise Paused(f"No model is answering. {failure}", "Go on later with --resume.", until)
        raise await self._nowhere_to_run(request.step.role)

    async def _announce_account(self, route: Route, failure: str = "") -> None:
        """No runtime is used before the user has been told what it bills."""
        bills = (await self._availability(route.runtime)).detail
        if failure:
            self._say_once(f"{failure} Falling back to {route.model} on {route.runtime}, which bills {bills}.")
        elif route.runtime not in self._announced:
            self._announce(f"{route.runtime} bills {bills}.")
        self._announced.add(route.runtime)

    async def _routes(self, role: Role, escalated: bool = False) -> AsyncIterator[Route]:
        """Lazily, so that a runtime is probed only once those before it are of no use."""
        names = runtimes_for(role, self._settings)
        if escalated:
            found = await asyncio.gather(*(self._for_role(name, role) for name in names))
            names = escalation_order([available.runtime for available in found if available.usable], self._settings)
        for name in names:
            available = await self._for_role(name, role)
            if not available.usable or not available.account:
                await self._explain_skip(available)
                continue
            standard = standard_model(available, self._settings)
            for model in models_for(role, available, self._settings, escalated):
                if not {(name, model), (name, standard)} & self._rejected.keys():
                    yield Route(runtime=name, model=model, account=available.account)

    async def _explain_skip(self, skipped: Availability) -> None:
        """Say why a runtime is passed over, if the user has reason to expect it to work."""
        was_withheld = (await self._availability(skipped.runtime)).usable
        is_installed = bool(skipped.version)
        if was_withheld or (skipped.provider and is_installed):
            self._say_once(f"{skipped.runtime}: {skipped.detail}.")

    async def _for_role(self, name: str, role: Role) -> Availability:
        """A runtime as this role finds it: unusable if it would take code away from the user's own provider."""
        available = await self._availability(name)
        if name == HOST or available.provider or is_chosen(name, role, self._settings):
            return available
        for other in runtimes_for(role, self._settings):
            # The host is a session of the user's Claude Code, and is set up as that is.
            configured = await self._availability("claude" if other == HOST else other)
            if configured.provider:
                return withheld(available, configured)
        return available

    async def _for_any_role(self, name: str) -> Availability:
        """A runtime counts as withheld only if no role may use it."""
        available = await self._availability(name)
        for role in self._settings.roles:
            if name in runtimes_for(role, self._settings):
                available = await self._for_role(name, role)
                if available.usable:
                    break
        return available

    async def _availability(self, name: str) -> Availability:
        if name == HOST and HOST in self._runtimes:
            return Availability(runtime=name, usable=True, account="host", detail="this Claude Code session")
        if name == HOST:
            return Availability(runtime=name, usable=False, detail="works only inside the Claude Code plugin")
        if name not in self._probes:
            self._runtimes[name] = made = provider(name, self._settings)
            self._probes[name] = asyncio.create_task(made.probe(self._project))
        return await asyncio.shield(self._probes[name])

    async def _persist(self, route: Route, once: Callable[[], Awaitable[object]]) -> object:
        """Try one route until it answers, or fails in a way that waiting will not mend."""
        settings = self._settings
        again = retrying(settings.retry, lambda news: self._say_once(f"{route.runtime} is {news}"), settings.wait)
        # A plan may ration another model more tightly, or not include it. The standard one is then tried next.
        is_standard = route.model == standard_model(await self._availability(route.runtime), settings)
        while True:
            try:
                return await again(once)
            except ModelError as fault:
                if not (fault.kind is ErrorKind.USAGE_LIMIT and is_standard):
                    raise
                await self._wait_out(route, fault)

    async def _try(self, runtime: Runtime, route: Route, request: Request, open_meter: OpenMeter) -> object:
        minutes = request.limits.max_time_minutes
        async with open_meter(route) as meter:
            # The host may be waiting for its user, and cannot be stopped from here anyway.
            deadline = asyncio.timeout(None if route.runtime == HOST else minutes * 60)
            try:
                async with deadline:
                    return await runtime.run(request, route.model, meter)
            except ModelError as fault:
                # A first request holds nothing of the model's, so the next call's would be turned down too.
                is_hopeless = fault.kind is ErrorKind.BAD_REQUEST and not meter.tokens.input
                trouble = ErrorKind.REJECTED if is_hopeless else fault.kind
                raise ModelError(trouble, self._fit_to_show(fault.detail), fault.retry_at) from None
            except TimeoutError:
                if not deadline.expired():
                    raise
                raise ModelError(ErrorKind.TIME_LIMIT, f"no answer after {minutes:g} minutes") from None

    async def _wait_out(self, route: Route, fault: ModelError) -> None:
        """A usage limit never leaves its runtime: that would move a subscription's work to a metered account."""
        cause = f"{route.runtime} has reached its {fault}."
        if fault.retry_at:
            cause += f" It resets at {datetime.fromtimestamp(fault.retry_at).astimezone():%Y-%m-%d %H:%M %Z}."
        if not self._settings.wait:
            raise Paused(cause, "Go on after that with --resume, or add --wait.", fault.retry_at)
        self._say_once(f"{cause} Waiting.")
        left = (fault.retry_at or 0) - time.time()
        until = time.time() + (left if left > 0 else UNKNOWN_RESET_SECONDS) + self._settings.retry.first_wait_seconds
        # By the wall clock, since a sleep stands still while a laptop is suspended.
        while (left := until - time.time()) > 0:
            await asyncio.sleep(min(left, 60))

    async def _nowhere_to_run(self, role: Role) -> GauntletError:
        lines = []
        for name in runtimes_for(role, self._settings):
            available = await self._for_role(name, role)
            model = standard_model(available, self._settings)
            rejection = self._rejected.get((name, model))
            reason = f"{model} was {rejection}" if rejection else available.detail
            lines.append(f"\n  {name}: {reason}")
        return GauntletError(f"No model is available for the {role}. Any one of these is enough:{''.join(lines)}")

    def _fit_to_show(self, detail: str) -> str:
        """Gateways quote the key that they reject."""
        for name in (*self._settings.key_variables(), "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY"):
            if len(key := os.environ.get(name, "").strip()) >= SHORTEST_KEY:
                detail = detail.replace(key, f"[{name}]")
        return one_line(detail, 400).rstrip(".")

    def _say_once(self, message: str) -> None:
        if message not in self._announced:
            self._announced.add(message)
            self._announce(message)
