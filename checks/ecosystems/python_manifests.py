"""What a Python project says that it needs, read without running it."""

import configparser
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..tree import BadManifest, Tree, dig, folder_of, join

FOR_CHECKS = re.compile(r"(?i)dev(elop(ment)?)?|test(s|ing)?|lint(ing)?|typ(es|ing|echeck)")
_PINNED = re.compile(r"[\w.-]+==[\w.]+")
_REQUIREMENT_FILES = [
    "requirements.txt",
    "tests/requirements.txt",
    *(f"requirements{mark}{use}.txt" for mark in "-_/" for use in ("base", "test", "tests", "testing")),
    *(f"{use}{mark}requirements.txt" for use in ("test", "dev") for mark in "-_"),
    *(f"requirements{mark}dev.txt" for mark in "-_/"),
]


def name_of(line: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", line, maxsplit=1)[0])


def metadata(tree: Tree, folder: str) -> dict[str, Any]:
    """The `[project]` table, or Poetry's older one."""
    manifest = tree.toml(join(folder, "pyproject.toml"))
    return dig(manifest, "project") or dig(manifest, "tool", "poetry")


def requirements(tree: Tree, folders: list[str]) -> list[str]:
    """Lines for a requirements file. The projects in `folders` are left out: they come from the judged tree."""
    local = {name_of(str(metadata(tree, folder).get("name", ""))) for folder in folders}
    lines = [line for folder in folders for line in _declared(tree, folder)]
    # Files that were compiled at different times pin different versions. The one that is listed first decides.
    pins = {name_of(line): line for line in reversed(lines) if _PINNED.fullmatch(line)}
    lines = [pins[name_of(line)] if _PINNED.fullmatch(line) else line for line in lines]
    return [line for line in dict.fromkeys(lines) if name_of(line) not in local - {""}]


def _declared(tree: Tree, folder: str) -> Iterator[str]:
    path = join(folder, "pyproject.toml")
    manifest = tree.toml(path)
    try:
        yield from [_with_source(line, dig(manifest, "tool", "uv", "sources")) for line in _standard(manifest)]
        yield from _poetry(dig(manifest, "tool", "poetry"))
    except (TypeError, AttributeError, KeyError, RecursionError):
        raise BadManifest(path, "its dependencies are not lists of requirements") from None
    for name in _REQUIREMENT_FILES:
        if "\0" in tree.text(join(folder, name)):
            raise BadManifest(join(folder, name), "it is not UTF-8 text")
        yield from _listed(tree, tree.text(join(folder, name)), folder_of(join(folder, name)), set())
    tox = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        tox.read_string(tree.text(join(folder, "tox.ini")))
    except configparser.Error as error:
        raise BadManifest(join(folder, "tox.ini"), error) from None
    # Leave out lines for one of tox's factors, and those that need its substitutions.
    deps = re.sub(r"(?m)^([\w!{},-]+: .*|.*\{(?!toxinidir).*)$", "", tox.get("testenv", "deps", fallback=""))
    yield from _listed(tree, deps.replace("{toxinidir}/", ""), folder, set())


def _standard(manifest: dict[str, Any]) -> Iterator[str]:
    project, groups = dig(manifest, "project"), dig(manifest, "dependency-groups")
    extras, own_name = dig(project, "optional-dependencies"), name_of(project.get("name", ""))
    waiting = [project.get("dependencies", []), dig(manifest, "tool", "uv").get("dev-dependencies", [])]
    waiting += [table[name] for table in (extras, groups) for name in table if FOR_CHECKS.fullmatch(name)]
    for listed in waiting:
        if not isinstance(listed, list):
            raise TypeError
        for item in listed:
            if isinstance(item, dict):
                more = [groups[item["include-group"]]]
            elif name_of(item) == own_name:
                more = [extras[extra] for extra in re.findall(r"[\w-]+", item.partition("[")[2]) if extra in extras]
            else:
                more = []
                yield item
            waiting += [each for each in more if each not in waiting]


def _with_source(line: str, sources: dict[str, Any]) -> str:
    source = dig(sources, name_of(line))
    return _direct(name_of(line), source) or line


def _direct(name: str, source: dict[str, Any]) -> str | None:
    if "git" in source:
        revision = source.get("rev") or source.get("tag") or source.get("branch")
        return f"{name} @ git+{source['git']}" + (f"@{revision}" if revision else "")
    return f"{name} @ {source['url']}" if "url" in source else None


def _poetry(poetry: dict[str, Any]) -> Iterator[str]:
    groups = [dig(group, "dependencies") for group in dig(poetry, "group").values() if not group.get("optional")]
    for table in (dig(poetry, "dependencies"), dig(poetry, "dev-dependencies"), *groups):
        for name, value in table.items():
            spec = value if isinstance(value, dict) else {"version": value if isinstance(value, str) else "*"}
            if name != "python" and not spec.get("optional") and "path" not in spec:
                extras = f"[{','.join(spec['extras'])}]" if spec.get("extras") else ""
                marker = f" ; {spec['markers']}" if "markers" in spec else ""
                yield _direct(name, spec) or f"{name}{extras}{_poetry_range(spec.get('version', '*'))}{marker}"


def _poetry_range(version: str) -> str:
    if match := re.fullmatch(r"([\^~])\s*((\d+(?:\.\d+)*)\S*)", version):
        parts = [int(part) for part in match[3].split(".")]
        first_nonzero = next((at for at, part in enumerate(parts) if part), len(parts) - 1)
        bumped = first_nonzero if match[1] == "^" else min(1, len(parts) - 1)
        return f">={match[2]},<{'.'.join(map(str, [*parts[:bumped], parts[bumped] + 1]))}"
    return "" if version == "*" or "|" in version else f"=={version}" if version[:1].isdigit() else version


def _listed(tree: Tree, text: str, folder: str, seen: set[str]) -> Iterator[str]:
    for raw in text.replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[ =]*(\S+)", line):
            if (path := join(folder, included[1])) not in seen:
                yield from _listed(tree, tree.text(path), folder_of(path), seen | {path})
        elif constraint := re.fullmatch(r"(?:-c|--constraint)[ =]*(\S+)", line):
            yield from (f"-c {each}" for each in _listed(tree, tree.text(join(folder, constraint[1])), "", seen))
        elif line and not re.match(r"(-e\s*|--editable[ =])?(\.|file:\.)", line):
            yield re.sub(r"^(-e|--editable)[ =]*", "", line)


def locked(tree: Tree, folder: str, wanted: list[str]) -> list[str]:
    """The lockfile's versions, as constraints. Where the manifest has moved on, the manifest wins."""
    path = tree.first(folder, "uv.lock", "poetry.lock")
    packages = tree.toml(path).get("package", []) if path else []
    listings = Counter(package.get("name") for package in packages)
    versions = {
        name_of(package["name"]): package["version"]
        for package in packages
        if listings[package.get("name")] == 1 and "version" in package and "git" not in str(package.get("source"))
    }
    for line in wanted:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue  # An option, or a mistake that the installer will name.
        if (version := versions.get(name_of(line))) and not requirement.specifier.contains(version, prereleases=True):
            return []
    return [f"{name}=={version}" for name, version in versions.items()]
