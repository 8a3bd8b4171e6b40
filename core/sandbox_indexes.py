"""The user's package index, proxy and certificate settings, in a form that works under a private home folder."""

import configparser
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from .files import read_text
from .sandbox_view import can_read
from .status import GauntletError

# Where packages come from, never where they go: PIP_TARGET or NPM_CONFIG_PREFIX would misplace an install.
_VARIABLES = re.compile(
    r"""(HTTPS?|ALL|NO)_PROXY | SSL_CERT_(FILE|DIR) | (REQUESTS|CURL)_CA_BUNDLE | NODE_EXTRA_CA_CERTS | GIT_SSL_CAINFO
    | UV_(DEFAULT_INDEX|INDEX(_\w+)?|EXTRA_INDEX_URL|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_\w+
        |PYTHON_INSTALL_MIRROR)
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


@dataclass(frozen=True)
class Indexes:
    env: dict[str, str]
    readable: tuple[Path, ...]
    dotfiles: dict[str, Path]
    """Files to put in the private home, by their name there."""


def find_indexes(locking: bool) -> Indexes:
    home = Path.home()
    env = {name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)}
    npmrc = next(
        (value for name, value in os.environ.items() if name.upper() == "NPM_CONFIG_USERCONFIG"), home / ".npmrc"
    )
    named = {name: home / name for name in (".yarnrc", ".yarnrc.yml", ".bunfig.toml")} | {
        ".npmrc": Path(npmrc),
        ".cargo/config.toml": Path(os.environ.get("CARGO_HOME") or home / ".cargo", "config.toml"),
    }
    dotfiles = {name: file for name, file in named.items() if _text(file)}
    texts = "\n".join(map(_text, dotfiles.values()))
    for name in re.findall(r"\$\{(\w+)", texts):  # As in `_authToken=${NPM_TOKEN}`.
        if name in os.environ and name not in ("HOME", "PATH"):
            env[name] = os.environ[name]
    go = _text(Path(os.environ.get("GOENV") or platformdirs.user_config_path(roaming=True) / "go/env"))
    env = {name: value for name, value in re.findall(r"(?m)^(\w+)=(.*)", go) if _VARIABLES.fullmatch(name)} | env
    env = _python_settings(locking or bool(_UV_INDEX_VARIABLES & env.keys())) | env
    authorities = re.findall(r"""(?im)^\W*(?:cafile|cainfo|httpsCaFilePath)[\s=:"']+([^"'\n]+)""", texts)
    uv_sources = re.findall(r"""["'](file:[^"']+|/[^"']+)""", _text(_uv_file()))
    mentioned = [
        *env.values(),
        *(word for value in env.values() for word in re.split(r"[\s,|]+", value)),
        *authorities,
        *uv_sources,
    ]
    return Indexes(env, tuple(path for word in mentioned for path in _files_behind(word)), dotfiles)


def _python_settings(own_index: bool) -> dict[str, str]:
    """pip's settings, for pip and for uv, which does not read them. With `own_index`, uv keeps to its own sources."""
    settings = {}
    if text := _text(uv_file := _uv_file()):
        settings["UV_CONFIG_FILE"] = str(uv_file)
        try:
            uv = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise GauntletError(f"uv's settings in {uv_file} are not valid TOML: {error}.", "Correct them.") from None
        own_index |= any("index" in key for key in (*uv, *uv.get("pip", {})))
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
    folders = [platformdirs.site_config_path("pip", appauthor=False), Path("/etc/xdg/pip"), Path("/etc")]
    folders += [Path.home() / ".pip", _config_home() / "pip", platformdirs.user_config_path(roaming=True) / "pip"]
    files = [folder / name for folder in folders]
    if chosen := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if chosen == os.devnull else [*files, Path(chosen)]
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


def _uv_file() -> Path:
    return Path(os.environ.get("UV_CONFIG_FILE") or _config_home() / "uv/uv.toml")


def _config_home() -> Path:
    return Path(os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME") or Path.home() / ".config")


def _text(file: Path) -> str:
    return read_text(file, "installer settings") if can_read(file) and file.is_file() else ""


def _local(address: str) -> Path | None:
    if address.startswith("file:"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(address).path))
    return None if "://" in address else Path(address)


def _files_behind(word: str) -> Iterator[Path]:
    if (path := _local(word)) and path.is_absolute() and can_read(path):
        # A local index keeps its files beside `simple`.
        yield from (path, path.with_name("files"), path.with_name("packages")) if path.name == "simple" else (path,)
