"""The user's package index, proxy and certificate settings, in a form that works under a private home folder."""

import configparser
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import platformdirs

from gauntlet.core.sandbox.mounts import can_read
from gauntlet.core.status import GauntletError

# Where packages come from, never where they go: PIP_TARGET or NPM_CONFIG_PREFIX would misplace an install.
_VARIABLES = re.compile(
    r"""(HTTPS?|ALL|NO)_PROXY | SSL_CERT_(FILE|DIR) | (REQUESTS|CURL)_CA_BUNDLE | NODE_EXTRA_CA_CERTS | GIT_SSL_CAINFO
    | UV_(DEFAULT_INDEX|INDEX(_\w+)?|EXTRA_INDEX_URL|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_\w+
        |PYTHON_INSTALL_MIRROR|CONFIG_FILE)
    | NPM_CONFIG_(.*REGISTRY|CAFILE|STRICT_SSL|(HTTPS_|NO)?PROXY|.*_AUTH\w*) | YARN_(NPM_\w+|REGISTRY|HTTPS?_\w+)
    | (BUN_CONFIG|COREPACK_NPM)_(REGISTRY|TOKEN) | GO(PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE)
    | CARGO_(HTTP_\w+|NET_\w+|REGISTRIES_\w+) | POETRY_(HTTP_BASIC|CERTIFICATES|REPOSITORIES)_\w+""",
    re.VERBOSE | re.IGNORECASE,
)
_PIP_TO_UV = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "HTTPS_PROXY",
}
_UV_INDEX_VARIABLES = {"UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"}
_UV_INDEX_SETTING = re.compile(r"(?m)^\s*(\[\[\s*)?(pip\.)?(index|(extra-)?index-url|no-index)\s*[=\]]")
_AUTHORITY = re.compile(r"""(?im)^\W*(?:cafile|cainfo|httpsCaFilePath)[\s=:"']+([^"'\n]+)""")


@dataclass(frozen=True)
class Indexes:
    env: dict[str, str]
    readable: tuple[Path, ...]
    dotfiles: dict[str, Path]
    """Files to put in the private home, by their name there."""


def find_indexes(locking: bool) -> Indexes:
    dotfiles = _settings_files()
    texts = re.sub(r"(?m)^\s*[#;].*", "", "\n".join(map(_text, dotfiles.values())))
    go = _text(Path(os.environ.get("GOENV") or platformdirs.user_config_path(roaming=True) / "go/env"))
    found = dict(re.findall(r"(?m)^(\w+)=(.*)", go)) | dict(os.environ)
    env = {name: value for name, value in found.items() if _VARIABLES.fullmatch(name)}
    uv = _text(Path(env.get("UV_CONFIG_FILE") or _config_home() / "uv/uv.toml"))
    own_index = bool(_UV_INDEX_VARIABLES & env.keys() or _UV_INDEX_SETTING.search(uv))
    env = _from_pip(locking or own_index) | env
    # As in `_authToken=${NPM_TOKEN}`. What these point to is not shown: `tmp=${XDG_RUNTIME_DIR}/npm` is as common.
    names = set(re.findall(r"\$\{(\w+)", texts)) - {"HOME", "PATH"}
    used = {name: os.environ[name] for name in sorted(names) if name in os.environ}
    mentioned = [
        *(word for value in env.values() for word in (value, *re.split(r"[\s,|]+", value))),
        *(Template(file).safe_substitute(used) for file in _AUTHORITY.findall(texts)),
        *re.findall(r"""["'](file:[^"']+|/[^"']+)""", uv),
    ]
    return Indexes(used | env, tuple(path for word in mentioned for path in _files_behind(word)), dotfiles)


def _settings_files() -> dict[str, Path]:
    home, variables = Path.home(), {name.upper(): value for name, value in os.environ.items()}
    files = {name: home / name for name in (".yarnrc", ".yarnrc.yml", ".bunfig.toml")}
    files[".npmrc"] = Path(variables.get("NPM_CONFIG_USERCONFIG") or home / ".npmrc")
    files[".cargo/config.toml"] = Path(variables.get("CARGO_HOME") or home / ".cargo", "config.toml")
    if "UV_CONFIG_FILE" not in variables:  # Naming the file in that variable would make uv ignore the project's own.
        files["uv/uv.toml" if os.name == "nt" else ".config/uv/uv.toml"] = _config_home() / "uv/uv.toml"
    return {name: file for name, file in files.items() if _text(file)}


def _from_pip(own_index: bool) -> dict[str, str]:
    """pip's settings, for pip and for uv, which does not read them. With `own_index`, uv keeps to its own sources."""
    settings = {}
    for key, value in _pip_settings().items():
        is_source = key in ("index-url", "extra-index-url", "find-links")
        # pip passes over a local source that is not there. uv would stop.
        words = [word for word in value.split() if not is_source or (path := _local(word)) is None or can_read(path)]
        if words:
            settings[_pip_variable(key)] = " ".join(words)
            if not (is_source and own_index):
                settings[_PIP_TO_UV[key]] = ("," if key == "find-links" else " ").join(words)
    if "UV_EXTRA_INDEX_URL" in settings:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # As pip does: the best version on any index.
    return settings


def _pip_settings() -> dict[str, str]:
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    machine = [platformdirs.site_config_path("pip", appauthor=False), Path("/etc/xdg/pip"), Path("/etc")]
    user = [Path.home() / ".pip", _config_home() / "pip", platformdirs.user_config_path(roaming=True) / "pip"]
    files = [folder / name for folder in machine]
    if (chosen := os.environ.get("PIP_CONFIG_FILE", "")) == os.devnull:
        files = []
    else:
        files += [Path(chosen)] if can_read(chosen) else [folder / name for folder in user]
    parser = configparser.RawConfigParser(strict=False)
    for file in files:
        try:
            parser.read_string(_text(file), str(file))
        except configparser.Error:
            raise GauntletError(f"pip's settings in {file} cannot be read.", "Correct them.") from None
    found = {
        key.replace("_", "-"): value
        for part in ("global", "install")
        if part in parser
        for key, value in parser.items(part)
    }
    return {key: value for key in _PIP_TO_UV if (value := os.environ.get(_pip_variable(key), found.get(key)))}


def _pip_variable(key: str) -> str:
    return "PIP_" + key.upper().replace("-", "_")


def _config_home() -> Path:
    return Path(os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME") or Path.home() / ".config")


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace") if can_read(file) and file.is_file() else ""


def _local(address: str) -> Path | None:
    if address.startswith("file:"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(address).path))
    return None if "://" in address else Path(address)


def _files_behind(word: str) -> Iterator[Path]:
    if (path := _local(word)) and path.is_absolute() and can_read(path):
        # A local index keeps its files beside `simple`.
        yield from (path, path.with_name("files"), path.with_name("packages")) if path.name == "simple" else (path,)
