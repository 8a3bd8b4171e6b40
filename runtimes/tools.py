"""The tools that Gauntlet gives a model. None reaches outside the worktree."""

import asyncio
import os
from abc import abstractmethod
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from gauntlet.core.files import inside
from gauntlet.core.repo.worktrees import MAX_FILE_BYTES
from gauntlet.core.text import clip
from gauntlet.runtimes.base import Request

MAX_OUTPUT = 30_000
MAX_LINE = 2_000


class Tool(BaseModel):
    """Each subclass is a tool: its docstrings are written for the model, and its first field names the action."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)

    @abstractmethod
    async def use(self, request: Request) -> str: ...


class FileTool(Tool):
    path: str
    """Relative to the working directory."""

    async def use(self, request: Request) -> str:
        return await asyncio.to_thread(self.apply, inside(request.worktree, self.path))

    @abstractmethod
    def apply(self, path: Path) -> str: ...


class Read(FileTool):
    """Read a file, with line numbers, or list a folder."""

    first_line: int = Field(default=1, ge=1)

    def apply(self, path: Path) -> str:
        if path.is_dir():
            return "\n".join(sorted(each.name + "/" * each.is_dir() for each in path.iterdir())) or "It is empty."
        lines = contents(path).decode("utf-8-sig", "replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
        shown = ""
        for number, line in enumerate(lines[self.first_line - 1 :], self.first_line):
            if len(shown) > MAX_OUTPUT - 2 * MAX_LINE:
                return f"{shown}[It has {len(lines)} lines. Read on with first_line={number}.]"
            shown += f"{number}\t{clip(line, MAX_LINE)}\n"
        return shown or f"It has only {len(lines)} lines."


class Search(Tool):
    """Find the lines that match a pattern, in all files that git does not ignore."""

    pattern: str
    """A Perl-compatible regular expression. An empty one lists the files."""
    path: str = "."
    """A folder, a file, or a glob such as *.py."""

    async def use(self, request: Request) -> str:
        where = inside(request.worktree, self.path).relative_to(request.worktree.resolve()).as_posix()
        grep = ["git", "-c", "core.quotePath=false", "grep", "--no-index", "--exclude-standard", "-InP"]
        done = await request.sandbox.allowing(env={"GIT_DIR": os.devnull}).run(
            [*grep, *([] if self.pattern else ["-l"]), "-e", self.pattern, "--", where],
            cwd=request.worktree,
            timeout=60,
            max_output=MAX_OUTPUT,
        )
        return done.output or ("The search took too long." if done.exit_code is None else "Nothing matches.")


class Write(FileTool):
    """Create a file, or replace all of one."""

    content: str

    def apply(self, path: Path) -> str:
        old = contents(path) if path.exists() else b""
        new = self.content.encode()
        if old.count(b"\r\n") * 2 > old.count(b"\n"):
            new = _with_crlf(new)
        if old.startswith(mark := "\ufeff".encode()):
            new = mark + new.removeprefix(mark)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(new)
        return "Written."


class Edit(FileTool):
    """Replace one passage of a file."""

    old: str = Field(min_length=1)
    """The exact text, without line numbers, and long enough to occur only once."""
    new: str

    def apply(self, path: Path) -> str:
        # In bytes, so that everything else stays as it was, whatever its encoding.
        data, old, new = contents(path), self.old.encode(), self.new.encode()
        if b"\r\n" in data and _with_crlf(old) in data:
            line_end = data.find(b"\n", data.index(_with_crlf(old)))
            if line_end < 0 or data[line_end - 1 : line_end] == b"\r":
                old, new = _with_crlf(old), _with_crlf(new)
        if (count := data.count(old)) != 1:
            raise ValueError(f"the old text occurs {count} times, and must occur once")
        path.write_bytes(data.replace(old, new))
        return "Edited."


class Run(Tool):
    """Run a shell command in the working directory, with the project's dependencies. It may have no network.

    Each command gets a new shell, and whatever it starts ends with it.
    """

    command: str
    timeout_seconds: int = Field(default=300, ge=1, le=86_400)

    async def use(self, request: Request) -> str:
        sandbox = request.sandbox.allowing(writable=[request.worktree])
        done = await sandbox.run(
            self.command, cwd=request.worktree, timeout=self.timeout_seconds, max_output=MAX_OUTPUT - MAX_LINE
        )
        ending = (
            f"Stopped after {self.timeout_seconds} s." if done.exit_code is None else f"Exit code {done.exit_code}."
        )
        return f"{ending}\n{done.output}"


def contents(path: Path) -> bytes:
    if not path.is_file():  # Reading a pipe would never end.
        raise ValueError("there is no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"the file is over {MAX_FILE_BYTES:,} bytes")
    data = path.read_bytes()
    if b"\0" in data:
        raise ValueError("the file is not text")
    return data


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def tools_for(request: Request) -> list[type[Tool]]:
    return [Read, Search, Write, Edit, Run] if request.writes else [Read, Search]
