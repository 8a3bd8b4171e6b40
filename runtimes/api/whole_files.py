"""For a model that cannot call tools: the project goes into its prompt, and whole files come back in its answer."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, create_model

from gauntlet.core.files import inside
from gauntlet.core.text import clip
from gauntlet.runtimes.base import Meter, Request
from gauntlet.runtimes.tools import Search, Write, contents

MAX_SHOWN = 48_000


class WholeFile(BaseModel):
    path: str
    content: str | None = Field(description="All of the file, or null to delete it.")


@cache
def _with_files(answer_type: type[BaseModel]) -> type[BaseModel]:
    files = Field(description="Every file that you create, change or delete.")
    return create_model(answer_type.__name__, __base__=answer_type, files=(list[WholeFile], files))


class WholeFiles:
    def __init__(self, request: Request, meter: Meter) -> None:
        self._request, self._meter = request, meter
        self._shown: set[Path] = set()

    async def as_request(self) -> Request:
        request = self._request
        listing = await Search(pattern="").use(request)
        parts, room = [], MAX_SHOWN
        # The files that the task names come first.
        for name in sorted(listing.splitlines(), key=lambda name: name not in request.prompt):
            try:
                text = contents(path := inside(request.worktree, name)).decode("utf-8-sig")
            except (OSError, ValueError):
                continue
            if len(text) <= room:
                room -= len(text)
                self._shown.add(path)
                parts.append(f'<file path="{name}">\n{text}</file>')
        files = f"Its files are:\n{clip(listing, MAX_SHOWN // 10)}\n" + "\n".join(parts) if parts else "None is shown."
        prompt = f"You have no tools: all that you can see of the project is here. {files}\n\n{request.prompt}\n"
        if not request.writes:
            return replace(request, prompt=prompt)
        prompt += "Give every file that you create or change, whole, in `files`."
        return replace(request, prompt=prompt, answer_type=_with_files(request.answer_type))

    def written(self, answer: object) -> object:
        """The answer less its files. A complaint in its place is no answer, so the engine asks again, quoting it."""
        if self._request.writes and isinstance(answer, dict):
            try:
                self._write(TypeAdapter(list[WholeFile]).validate_python(answer.pop("files", [])))
            except (OSError, ValueError) as error:
                return f"The files could not be written: {error}"
        return answer

    def _write(self, files: list[WholeFile]) -> None:
        targets = {inside(self._request.worktree, file.path): file for file in files}
        for path, file in targets.items():
            if path not in self._shown and path.exists() and path.stat().st_size:
                raise ValueError(f"you have not seen {file.path}, so you cannot replace it")
        for path, file in targets.items():
            self._meter.show(f"write {file.path}")
            if file.content is None:
                path.unlink(missing_ok=True)
            else:
                Write(path=file.path, content=file.content).apply(path)
