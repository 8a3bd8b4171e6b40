"""For a model that cannot call tools: the project goes into its prompt, and whole files come back in its answer."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, create_model

from gauntlet.core.files import resolve_inside
from gauntlet.core.text import clip
from gauntlet.runtimes.base import Meter, Request
from gauntlet.runtimes.tool_log import log_tool_call
from gauntlet.runtimes.tools import Search, Write, read_text_bytes

MAX_SHOWN_CHARACTERS = 48_000
MAX_LISTING_CHARACTERS = 4_800


class WholeFile(BaseModel):
    path: str
    content: str | None = Field(description="All of the file, or null to delete it.")


@cache
def _with_files_field(answer_type: type[BaseModel]) -> type[BaseModel]:
    files = Field(description="Every file that you create, change or delete.")
    return create_model(answer_type.__name__, __base__=answer_type, files=(list[WholeFile], files))


class WholeFiles:
    """Stands in for the tools in one try. It remembers which files the model saw, since it may replace only those."""

    def __init__(self, request: Request, meter: Meter) -> None:
        self._request = request
        self._meter = meter
        self._shown: set[Path] = set()

    async def request_with_files(self) -> Request:
        """Return the request with the project in its prompt. An author's answer gains a `files` field."""
        request = self._request
        project = await self._describe_project()
        prompt = f"You have no tools: all that you can see of the project is here. {project}\n\n{request.prompt}\n"
        if not request.writes:
            return replace(request, prompt=prompt)
        prompt += "Give every file that you create or change, whole, in `files`."
        return replace(request, prompt=prompt, answer_type=_with_files_field(request.answer_type))

    def write_files_of(self, answer: object) -> object:
        """Write the files in an author's answer, and return the rest of it.

        If they cannot be written, returns a complaint. That is no valid answer, so the engine asks again, quoting it.
        """
        if not self._request.writes or not isinstance(answer, dict):
            return answer
        try:
            files = TypeAdapter(list[WholeFile]).validate_python(answer.pop("files", []))
            self._write(files)
        except (OSError, ValueError) as error:
            return f"The files could not be written: {error}"
        return answer

    async def _describe_project(self) -> str:
        listing = await Search(pattern="").use(self._request)
        # The files that the task names come first.
        names = sorted(listing.splitlines(), key=lambda name: name not in self._request.prompt)
        sections = self._show_what_fits(names)
        if not sections:
            return "None is shown."
        return "\n".join(["Its files are:", clip(listing, MAX_LISTING_CHARACTERS), *sections])

    def _show_what_fits(self, names: list[str]) -> list[str]:
        """Return a section of the prompt for each text file that there is room for, and note it as shown."""
        sections = []
        room = MAX_SHOWN_CHARACTERS
        for name in names:
            try:
                path = resolve_inside(self._request.worktree, name)
                text = read_text_bytes(path).decode("utf-8-sig")
            except (OSError, ValueError):
                continue
            if len(text) <= room:
                room -= len(text)
                self._shown.add(path)
                sections.append(f'<file path="{name}">\n{text}</file>')
        return sections

    def _write(self, files: list[WholeFile]) -> None:
        """Check every path first, so that a refusal leaves the worktree as it was."""
        targets = {resolve_inside(self._request.worktree, file.path): file for file in files}
        for path, file in targets.items():
            has_content = path.exists() and path.stat().st_size > 0
            if has_content and path not in self._shown:
                raise ValueError(f"you have not seen {file.path}, so you cannot replace it")
        for path, file in targets.items():
            self._meter.show(f"write {file.path}")
            if file.content is None:
                log_tool_call("delete", {"path": file.path})
                path.unlink(missing_ok=True)
            else:
                log_tool_call("write", {"path": file.path})
                Write(path=file.path, content=file.content).apply(path)
