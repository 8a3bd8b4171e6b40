"""Python's dependencies, through uv.

They live in a cached, read-only venv. Each environment gets a thin copy of it that adds the judged tree.
"""

import asyncio
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from gauntlet.checks.ecosystems.python_manifests import (
    MANIFESTS,
    is_member,
    left_to_uv,
    locked,
    metadata,
    name_of,
    nested_projects,
    python_range,
    requirements,
)
from gauntlet.checks.environment import DATA, TestEnvironment, program_identity, uv_program
from gauntlet.core import cache
from gauntlet.core.files import write_atomically
from gauntlet.core.repo.path_kinds import is_test_file
from gauntlet.core.repo.tree import Tree, dig, join
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.text import digest

_BIN = "Scripts" if os.name == "nt" else "bin"
# The packages to supply when a command matches the pattern, and no manifest names them.
_TOOLS = {
    "pytest": ["pytest"],
    "coverage": ["coverage"],
    "poetry": ["poetry"],
    "ruff": ["ruff"],
    "mypy": ["mypy"],
    "flake8": ["flake8"],
    "black": ["black"],
    "tox": ["tox", "tox-current-env"],
    "pytest.* -n": ["pytest-xdist"],
    "pytest.* --cov": ["pytest-cov"],
}
_PLAIN_BACKENDS = (
    "setuptools.build_meta",
    "hatchling.build",
    "flit_core.buildapi",
    "poetry.core.masonry.api",
    "uv_build",
)
_BUILD_STEPS = re.compile(
    r"(?m)ext-modules|cmdclass|package-dir|\.hooks\b|^build\s*=|poetry\.(build|plugins)|module-root"
)


async def prepare(environment: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
    """Give the environment a venv that has the project's dependencies, and the project itself from the tree."""
    tree = environment.tree
    folders = [folder, *(nested for nested in nested_projects(tree, folder) if is_member(tree, folder, nested))]
    lines = requirements(tree, folders, environment.recipes)
    folders += [line[3:] for line in lines if line.startswith("-e ")]
    interpreters = cache.use(cache.INTERPRETERS)
    cached = await _dependencies(environment, folders, [*lines, *extra])
    venv = environment.scratch / f"venv-{len(list(environment.scratch.glob('venv-*')))}"
    site = _thin_copy(cached / "venv", venv)
    variables = {"VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv), "UV_NO_SYNC": "1"}
    variables |= {"TOXENV": "py", "TOX_CURRENT_ENV": "1", "RUFF_OUTPUT_FORMAT": "concise"}
    readable = [venv, interpreters, Path(uv_program())]
    environment.sandbox = environment.sandbox.allowing(readable=readable, path=[venv / _BIN], env=variables)
    if ".venv" in environment.recipes and not (link := environment.root / folder / ".venv").exists():
        link.symlink_to(venv, target_is_directory=True)
    for project in folders:
        await _install_project(environment, project, venv, site)


async def relock(environment: TestEnvironment, folder: str, lockfile: str) -> None:
    command = ["lock"] if lockfile == "uv.lock" else ["tool", "run", "poetry", "lock"]
    sandbox = _with_uv(environment.sandbox.for_installing(locking=True), environment.compiler_cache / "uv")
    await environment.run_setup_step([uv_program(), *command], environment.root / folder, sandbox)


async def _dependencies(environment: TestEnvironment, folders: list[str], lines: list[str]) -> Path:
    """Return the cached folder whose `venv` holds these requirements. It is filled on first use."""
    tree = environment.tree
    folder = folders[0]
    uv = uv_program()
    local = sorted({name_of(metadata(tree, project).get("name", "")) for project in folders} - {""})
    tools = set()
    for pattern, packages in _TOOLS.items():
        if re.search(rf"\b{pattern}", environment.recipes):
            tools.update(packages)
    wanted = sorted({line for line in lines if line[:3] not in ("-c ", "-e ")} | tools - set(map(name_of, lines)))
    constraints = [line[3:] for line in lines if re.match(r"-c \w", line)] + locked(tree, folder, wanted)
    computed = [word for project in folders for word in left_to_uv(tree, project, environment.recipes, folder)]
    request = python_range(tree, folder)

    async def install(cached: Path, sandbox: Sandbox) -> str:
        shared = _with_uv(sandbox, _shared_cache())
        own = _with_uv(sandbox, _own_cache(environment))
        venv = str(cached / "venv")
        await environment.run_setup_step(
            [uv, "venv", "--no-project", "--relocatable", f"--python={request}", venv], cached, shared
        )
        if wanted or computed:
            command = [uv, "pip", "install", "--compile-bytecode", "--python", venv, *computed]
            for option, listed in {"requirements": wanted, "constraints": constraints, "excludes": local}.items():
                (cached / f"{option}.txt").write_text("\n".join(listed), "utf-8")
                command += [f"--{option}", str(cached / f"{option}.txt")]
            await environment.run_setup_step(command, environment.root / folder, own if computed else shared)
        return str(re.findall(r"version_info = (.*)", Path(venv, "pyvenv.cfg").read_text("utf-8"))[0])

    sources = tree.texts(join(project, name) for project in folders if computed for name in MANIFESTS)
    archives = [tree.files.get(join(folder, line)) for line in wanted if line.startswith("./")]
    indexes = dig(tree.toml(join(folder, "pyproject.toml")), "tool", "uv"), tree.text(join(folder, "uv.toml"))
    python = request, program_identity("python3", environment.sandbox)
    key = wanted, constraints, local, computed, sources, archives, indexes, python
    return await environment.dependencies("python", key, install)


def _shared_cache() -> Path:
    """Return the folder for uv's downloads that all projects share."""
    cache.use(cache.INTERPRETERS, writing=True)
    return cache.use("uv/packages", writing=True).parent


def _own_cache(environment: TestEnvironment) -> Path:
    """Return the folder for steps that run the project's build code, which must not reach the shared one."""
    return cache.use(f"builds/{digest(environment.tree.store.checkout.root)}", writing=True)


def _with_uv(sandbox: Sandbox, folder: Path) -> Sandbox:
    """Return a sandbox in which uv can run, and keeps its packages and interpreters in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    variables = {"UV_CACHE_DIR": str(folder / "packages"), "UV_PYTHON_INSTALL_DIR": str(folder / "python")}
    return sandbox.allowing(
        writable=[folder], readable=[Path(uv_program())], env=variables | {"UV_LINK_MODE": "copy", "UV_NO_SYNC": "0"}
    )


async def _install_project(environment: TestEnvironment, folder: str, venv: Path, site: Path) -> None:
    """Make the project importable from the tree, with no build if its manifest says enough."""
    tree = environment.tree
    project = metadata(tree, folder)
    version = str(project.get("version", "0"))
    version_file = None
    if not _has_build_steps(tree, folder):
        if project.get("dynamic"):
            # Only a build can tell the version, but one build tells it for every tree that says the same about it.
            sources = sorted(
                {join(folder, "pyproject.toml"), *await asyncio.to_thread(tree.mentioning, "__version__", "VERSION")}
            )
            sources += [path for path in tree.files if "version" in path.lower()]
            blobs = [tree.files.get(path) for path in sources]
            version_file = environment.compiler_cache.with_name(f"version-{digest(folder, blobs)}")
        if version_file is None or version_file.exists():
            if "name" in project:
                _link_project(
                    environment, folder, venv, site, version_file.read_text("utf-8") if version_file else version
                )
            return
    before = set(environment.untracked())
    installing = _with_uv(environment.sandbox.for_installing(), _own_cache(environment)).allowing(writable=[venv])
    command = [uv_program(), "pip", "install", "--no-deps", "--python", str(venv), "--editable", "."]
    await environment.run_setup_step(command, environment.root / folder, installing)
    generated = [name for name in set(environment.untracked()) - before if not name.endswith(".egg-info/")]
    if version_file and not generated and len(installed := list(site.glob("*.dist-info"))) == 1:
        write_atomically(version_file, installed[0].stem.partition("-")[2])


def _has_build_steps(tree: Tree, folder: str) -> bool:
    """Return whether an editable install would do more than the manifest says, apart from finding the version."""
    path = join(folder, "pyproject.toml")
    project = metadata(tree, folder)
    if "setup(" in tree.text(join(folder, "setup.py")) or "[metadata]" in tree.text(join(folder, "setup.cfg")):
        return True
    backend = dig(tree.toml(path), "build-system").get("build-backend", _PLAIN_BACKENDS[0])
    text = re.sub(r"""package-dir\s*=\s*\{\s*""\s*=\s*"src"\s*\}""", "", tree.text(path))
    elsewhere = re.search(
        r"""(?m)(where|from|sources)\s*=\s*\[?\s*["'](?!src["']|\.["'])|packages.*["'](?!src/)\w+/""", text
    )
    unusual = backend not in _PLAIN_BACKENDS or elsewhere or _BUILD_STEPS.search(text)
    computed = any(field not in ("version", "description", "readme") for field in project.get("dynamic", []))
    return bool(project and (unusual or computed or (os.name == "nt" and project.get("scripts"))))


def _thin_copy(cached: Path, venv: Path) -> Path:
    """Copy the venv but for its packages, which the copy finds through a .pth file. Return its site-packages."""

    def copy_or_link(source: str, target: str) -> None:
        small = Path(source).stat().st_size < 100_000 or os.name == "nt"
        (shutil.copy if small else os.symlink)(source, target)

    packages = next(path for pattern in ("lib/*/site-packages", "Lib/site-packages") for path in cached.glob(pattern))
    ignore = shutil.ignore_patterns("site-packages", "share", "include")
    shutil.copytree(cached, venv, symlinks=True, ignore=ignore, copy_function=copy_or_link)
    site = venv / packages.relative_to(cached)
    site.mkdir()
    observer = DATA / "python"
    lines = [f"import site; site.addsitedir({str(packages)!a})", str(observer)]
    lines += [f"import os; os.path.isdir({str(observer)!a}) and __import__('gauntlet_observer')"]
    (site / "zz_gauntlet.pth").write_text("\n".join(lines), "utf-8")
    if not (uv := venv / _BIN / Path(uv_program()).name).exists():
        copy_or_link(uv_program(), str(uv))
    return site


def _link_project(environment: TestEnvironment, folder: str, venv: Path, site: Path, version: str) -> None:
    """Write what an editable install of a pure Python project leaves, without the second that a build takes."""
    project = metadata(environment.tree, folder)
    name = re.sub(r"\W", "_", str(project["name"]))
    version = re.sub(r"[^\w.+!]", "", version)
    has_src = any(
        path.endswith(".py") and not is_test_file(path) for path in environment.tree.under(join(folder, "src"))
    )
    in_src = has_src and join(folder, "src/__init__.py") not in environment.tree
    (site / f"_{name}.pth").write_text(str(environment.root / folder / ("src" if in_src else "")), "utf-8")
    info = site / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {version}\n", "utf-8")
    groups = {"console_scripts": dig(project, "scripts"), **dig(project, "entry-points")}
    sections = [f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in dig(groups, group).items()) for group in groups]
    (info / "entry_points.txt").write_text("\n".join(sections), "utf-8")
    for script, target in dig(project, "scripts").items():
        if re.fullmatch(r"\w[\w.-]*", script) and (call := re.match(r"([\w.]+):([\w.]+)", str(target))):
            path = venv / _BIN / script
            path.unlink(missing_ok=True)
            code = f"import sys\nfrom {call[1]} import {call[2].split('.')[0]}\nsys.exit({call[2]}())\n"
            path.write_text(f"#!{venv / _BIN / 'python'}\n{code}", "utf-8")
            path.chmod(0o755)
