"""What a Python project says that it needs, read without running it."""

import configparser
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gauntlet.core.repo.path_kinds import is_aside, is_test_file
from gauntlet.core.repo.tree import BadManifest, Tree, dig, folder_of, join

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py", "pytest.ini", "tox.ini")
# From `[pytest]`, `[tool:pytest]` or `[tool.pytest...]` to the next section.
PYTEST_SECTION = re.compile(r"(?ms)^\[(?:tool[.:])?pytest\b[^\n]*\n.*?(?=^\[[\w\[]|\Z)")
_FOR_CHECKS = re.compile(r"(?i)dev(elop(ment)?)?|test(s|ing)?|lint(ing)?|typ(es|ing|echeck)")
_PATH = re.compile(r"(?:[\w.-]+ *@ *)?(?:file:)?(\.[^\[;]*?|[\w-]+/[^\[;]*?)(\[.*\])? *(;.*)?")
_ASKING = re.compile(r"--(?:extra|group)[= ]\S+")
_TASK_FILES = ("Makefile", "makefile", "Justfile", "justfile", "noxfile.py")
_PINNED = re.compile(r"[\w.-]+==[\w.]+")
_REQUIREMENT_FILES = [
    "requirements.txt",
    "tests/requirements.txt",
    *(f"requirements{mark}{use}.txt" for mark in "-_/" for use in ("base", "test", "tests", "testing")),
    *(f"{use}{mark}requirements.txt" for use in ("test", "dev") for mark in "-_"),
    *(f"requirements{mark}dev.txt" for mark in "-_/"),
]


def name_of(line: str) -> str:
    """Return the canonical name of the package in a requirement such as `Flask>=3`."""
    return canonicalize_name(re.split(r"[^\w.-]", line, maxsplit=1)[0])


def metadata(tree: Tree, folder: str) -> dict[str, Any]:
    """Return the `[project]` table, or Poetry's older one."""
    manifest = tree.toml(join(folder, "pyproject.toml"))
    return dig(manifest, "project") or dig(manifest, "tool", "poetry")


def python_range(tree: Tree, folder: str) -> str:
    """Return the versions of Python that the project accepts, as uv's `--python` takes them."""
    if pinned := re.search(r"(?m)^\d+\.\d+", tree.text(join(folder, ".python-version"))):
        return pinned[0]
    project = metadata(tree, folder)
    for_poetry = _poetry_range(str(dig(project, "dependencies").get("python", "*")))
    return str(project.get("requires-python") or for_poetry or "3")


def members(tree: Tree, folder: str) -> list[str]:
    """Return the folders that uv takes as part of this project: its workspace, and sources given by path."""
    uv = _uv(tree, folder)
    listed = dig(uv, "workspace").get("members")
    paths = [dig(uv, "sources", name).get("path") for name in dig(uv, "sources")]
    patterns = [f"/{join(folder, str(path))}" for path in paths + (listed if isinstance(listed, list) else []) if path]
    found = [folder_of(path) for path in tree.files if patterns and path.endswith(("/pyproject.toml", "/setup.py"))]
    return [project for project in found if any(map(PurePosixPath("/", project).match, patterns))]


def requirements(tree: Tree, folders: list[str], recipes: str = "") -> list[str]:
    """Return the lines of a requirements file for the projects in `folders`, with paths from the first.

    The tree's own projects never come from an index. Those in `folders` are left out, and any other that is needed is
    given as `-e FOLDER`, from the tree's root.
    """
    lines: list[str] = []
    homes: dict[str, str] = {}
    projects: list[str] = []
    waiting = [(folder, ".") for folder in folders]
    try:
        for folder, line in waiting:
            home = join(folder, path[1]) if (path := _PATH.fullmatch(line)) else homes.get(name_of(line))
            if home is None or home.endswith((".whl", ".tar.gz", ".zip")):
                lines.append(f"./{posixpath.relpath(home, folders[0])}" if home else line)
                continue
            folder = home
            extras = dig(metadata(tree, home), "optional-dependencies")
            more = [
                needed for name in re.findall(r"[\w.-]+", line.partition("[")[2]) for needed in extras.get(name, [])
            ]
            if home not in projects:
                projects.append(home)
                homes |= _homes(tree, home)
                more += _declared(tree, home, recipes if home in folders else "")
            waiting += [(home, needed) for needed in more if (home, needed) not in waiting]
    except (TypeError, AttributeError, KeyError):
        raise BadManifest(join(folder, "pyproject.toml"), "its dependencies are not lists of requirements") from None
    # Files that were compiled at different times pin different versions. The one that is listed first decides.
    pins = {name_of(line): line for line in reversed(lines) if _PINNED.fullmatch(line)}
    lines = [pins[name_of(line)] if _PINNED.fullmatch(line) else line for line in lines]
    return [*dict.fromkeys(lines), *(f"-e {project}" for project in projects if project not in folders)]


def left_to_uv(tree: Tree, folder: str, recipes: str, cwd: str) -> list[str]:
    """Return options that have uv read a manifest itself, for what only a build or `tool.uv.sources` can tell."""
    path = join(folder, "pyproject.toml")
    project = metadata(tree, folder)
    has_sources = any("sources" in _uv(tree, project) for project in (folder, _workspace(tree, folder)))
    if project and (has_sources or "dependencies" in project.get("dynamic", [])):
        extras, groups = _chosen(tree, folder, recipes)
        path = posixpath.relpath(path, cwd)
        return [f"-r{path}", *(f"--extra={name}" for name in extras), *(f"--group={path}:{name}" for name in groups)]
    text = tree.text(join(folder, "setup.py")) + tree.text(join(folder, "setup.cfg"))
    if project or not re.search(r"install_requires|extras_require", text):
        return []
    listing = re.split(r"cmdclass|package_d|\n\[", text.partition("extras_require")[2])[0]
    extras = _asked(tree, folder, recipes, sorted(set(re.findall(r"""([\w-]+)["']?\s*[:=]""", listing))))
    path = posixpath.relpath(str(tree.first(folder, "setup.py", "setup.cfg")), cwd)
    return [f"-r{path}", *(f"--extra={name}" for name in extras)]


def _uv(tree: Tree, folder: str) -> dict[str, Any]:
    return dig(tree.toml(join(folder, "pyproject.toml")), "tool", "uv")


def _workspace(tree: Tree, folder: str) -> str:
    """Return the root of the uv workspace that the project belongs to, or else its own folder."""
    outer = [str(parent) for parent in PurePosixPath(folder).parents if "workspace" in _uv(tree, str(parent))]
    return next((parent for parent in outer if folder in members(tree, parent)), folder)


def _homes(tree: Tree, folder: str) -> dict[str, str]:
    """Return the folder of each package that this project takes from the tree, by the package's name."""
    top = _workspace(tree, folder)
    homes = {metadata(tree, project).get("name"): project for project in (*members(tree, top), top, folder)}
    for project in (top, folder):
        sources = dig(_uv(tree, project), "sources")
        homes |= {name: join(project, source["path"]) for name, source in sources.items() if "path" in source}
    return {name_of(name): home for name, home in homes.items() if name}


def _chosen(tree: Tree, folder: str, recipes: str) -> tuple[list[str], list[str]]:
    """Return the extras and the groups that checks need."""
    manifest = tree.toml(join(folder, "pyproject.toml"))
    uv = _uv(tree, folder)
    extras = list(dig(manifest, "project", "optional-dependencies"))
    groups = list(dig(manifest, "dependency-groups"))
    # A project that installs every extra to work on itself has tests that count on them.
    tasks = tree.texts(join(folder, name) for name in _TASK_FILES)
    if "--all-extras" not in "\n".join([recipes, *(() if "conflicts" in uv else tasks.values())]):
        extras = _asked(tree, folder, recipes, extras)
    if "--all-groups" not in recipes and (usual := uv.get("default-groups", [])) != "all":
        groups = _asked(tree, folder, recipes, groups, usual)
    return extras, groups


def _asked(tree: Tree, folder: str, recipes: str, names: list[str], usual: Sequence[str] = ()) -> list[str]:
    """Return those of the names that are usual for checks, or that a command or tox asks for."""
    by_tox = [_tox(tree, folder, key) for key in ("extras", "dependency_groups")]
    named = re.findall(r"[\w-]+", " ".join([*_ASKING.findall(recipes), *by_tox, *usual]))
    return [name for name in names if name in named or _FOR_CHECKS.fullmatch(name)]


def _tox(tree: Tree, folder: str, key: str) -> str:
    """Return a setting of `[testenv]`, less the lines for one of tox's factors or with its substitutions."""
    tox = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        tox.read_string(tree.text(join(folder, "tox.ini")))
    except configparser.Error as error:
        raise BadManifest(join(folder, "tox.ini"), error) from None
    lines = re.sub(r"(?m)^([\w!{},-]+: .*|.*\{(?!toxinidir).*)$", "", tox.get("testenv", key, fallback=""))
    return lines.replace("{toxinidir}/", "")


def _declared(tree: Tree, folder: str, recipes: str) -> Iterator[str]:
    """Yield the requirements of the project's every manifest and requirements file."""
    manifest = tree.toml(join(folder, "pyproject.toml"))
    yield from _standard(manifest, _chosen(tree, folder, recipes))
    yield from _poetry(dig(manifest, "tool", "poetry"))
    yield from _pdm_and_hatch(dig(manifest, "tool"), dig(tree.toml(join(folder, "hatch.toml")), "envs"))
    for name in _REQUIREMENT_FILES:
        if "\0" in tree.text(join(folder, name)):
            raise BadManifest(join(folder, name), "it is not UTF-8 text")
        yield from _listed(tree, tree.text(join(folder, name)), folder_of(join(folder, name)), set())
    yield from _listed(tree, _tox(tree, folder, "deps"), folder, set())


def _standard(manifest: dict[str, Any], chosen: tuple[list[str], list[str]]) -> Iterator[str]:
    project = dig(manifest, "project")
    groups = dig(manifest, "dependency-groups")
    waiting = [project.get("dependencies", []), dig(manifest, "tool", "uv").get("dev-dependencies", [])]
    for table, names in zip((dig(project, "optional-dependencies"), groups), chosen, strict=True):
        waiting += [table[name] for name in names]
    for listed in waiting:
        if not isinstance(listed, list):
            raise TypeError
        for item in listed:
            if not isinstance(item, dict):
                yield item.strip()
            elif (included := groups[item["include-group"]]) not in waiting:
                waiting.append(included)


def _pdm_and_hatch(tool: dict[str, Any], environments: dict[str, Any]) -> Iterator[str]:
    groups = [*dig(tool, "pdm", "dev-dependencies").items()]
    for name, settings in (dig(tool, "hatch", "envs") | environments).items():
        listed = [*settings.get("dependencies", []), *settings.get("extra-dependencies", [])]
        groups.append((name, listed + [f".[{extra}]" for extra in settings.get("features", [])]))
    for name, listed in groups:
        if name in ("default", "hatch-test", "dev", "test", "tests"):
            yield from (line for line in listed if "{" not in line and line[:1] != "-")  # Those need the tool itself.


def _poetry(poetry: dict[str, Any]) -> Iterator[str]:
    # Otherwise a private package would be taken from whoever has its name on the public index.
    yield from (f"--extra-index-url {source['url']}" for source in poetry.get("source", []) if "url" in source)
    groups = [dig(group, "dependencies") for group in dig(poetry, "group").values() if not group.get("optional")]
    for table in (dig(poetry, "dependencies"), dig(poetry, "dev-dependencies"), *groups):
        for name, value in table.items():
            for option in value if isinstance(value, list) else [value]:
                spec = {"version": option} if isinstance(option, str) else option
                if name != "python" and not spec.get("optional"):
                    yield _poetry_line(name, spec)


def _poetry_line(name: str, spec: dict[str, Any]) -> str:
    extras = f"[{','.join(spec['extras'])}]" if spec.get("extras") else ""
    if "path" in spec:
        return f"./{spec['path']}{extras}"
    revision = next((f"@{spec[key]}" for key in ("rev", "tag", "branch") if key in spec), "")
    inside = f"#subdirectory={spec['subdirectory']}" if "subdirectory" in spec else ""
    address = f"git+{spec['git']}{revision}{inside}" if "git" in spec else spec.get("url")
    pythons = re.findall(r"([<>=!~]+)\s*([\d.*]+)", _poetry_range(spec.get("python", "*")))
    markers = [f"python_full_version {sign} '{number}'" for sign, number in pythons]
    markers += [f"sys_platform == '{spec['platform']}'"] if "platform" in spec else []
    markers += [f"({spec['markers']})"] if "markers" in spec else []
    which = f" @ {address}" if address else _poetry_range(spec.get("version", "*"))
    return f"{name}{extras}{which} ; {' and '.join(markers)}".removesuffix(" ; ")


def _poetry_range(version: str) -> str:
    """Return one of Poetry's version ranges as a standard specifier. One with an "or" becomes empty."""
    clauses = []
    for sign, number in re.findall(r"([\^~<>=!]*)\s*(\d[\w.*+]*)", "" if "|" in version else version):
        if sign in ("^", "~"):
            parts = [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", number)[0])]
            first_nonzero = next((at for at, part in enumerate(parts) if part), len(parts) - 1)
            bumped = first_nonzero if sign == "^" else min(1, len(parts) - 1)
            clauses += [f">={number}", f"<{'.'.join(map(str, [*parts[:bumped], parts[bumped] + 1]))}"]
        else:
            clauses.append(("==" if sign in ("", "=") else sign) + number)
    return ",".join(clauses)


def _listed(tree: Tree, text: str, folder: str, seen: set[str]) -> Iterator[str]:
    """Yield the lines of a requirements file, and of those that it includes. A constraint starts with `-c`."""
    for raw in text.replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
        if included := re.fullmatch(r"(-r|--requirement|-c|--constraint)[ =]*(\S+)", line):
            if (path := join(folder, included[2])) not in seen:
                lines = _listed(tree, tree.text(path), folder_of(path), seen | {path})
                binding = "-c" in included[1]
                yield from (f"-c {entry.removeprefix('-c ')}" if binding else entry for entry in lines)
        elif editable := re.fullmatch(r"(?:-e|--editable)[ =]*(.+)", line):
            yield editable[1] if ":" in editable[1] else f"./{editable[1]}"
        elif line:
            yield line


def locked(tree: Tree, folder: str, wanted: list[str]) -> list[str]:
    """Return the lockfile's versions as constraints, or none if the manifest has moved on from them."""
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


def nested_projects(tree: Tree, folder: str) -> list[str]:
    """Return the folders inside this one that have a manifest of their own."""
    found = {folder_of(path) for path in tree.under(folder) if posixpath.basename(path) in MANIFESTS}
    inner = {f"{posixpath.relpath(nested, folder)}/": nested for nested in found - {folder}}
    return sorted(nested for name, nested in inner.items() if not is_aside(name) and not is_test_file(name))


def is_member(tree: Tree, folder: str, nested: str) -> bool:
    """Return whether `nested` is in uv's workspace, or among the paths that pytest is configured with."""
    settings = "\n".join(tree.texts(join(folder, name) for name in MANIFESTS).values())
    named = re.findall(r"[\w-]+", " ".join(PYTEST_SECTION.findall(settings)))
    return nested in members(tree, folder) or posixpath.relpath(nested, folder).partition("/")[0] in named
