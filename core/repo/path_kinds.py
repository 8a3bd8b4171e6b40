"""What a file is for, going by its path."""

import re

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|e2e|test[-_]?(data|cases|suite|support|utils?|helpers?)|goldens?|\w+[-_]tests"
    r"|__(tests|fixtures|snapshots|mocks)__)/|^testing/"
)
_TEST_NAME = re.compile(
    r"""(?x)
      (^|/)(tests?[-_][^/]*|tests?\.\w+|conftest\.py|test(util|helper)s?\.\w+)$
    | [._-]tests?\.\w+$ | [a-z0-9]Tests?\.\w+$ | \.(snap|golden|ambr|bats)$
    | (^|/)specs?/.*\.([cm]?[jt]sx?|rb|lua)$ | [._-]spec\.([cm]?[jt]sx?|rb|lua)$
    """
)
_RUNNER_CONFIGURATION = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.(ini|toml)|(site|user)customize\.py"
    r"|(jest|vitest)\.[\w.]+|\.mocharc\.\w+|ava\.config\.\w+)$"
)
_FOREIGN = r"\.[^/]+|_?(vendor|third_party)|node_modules"
_ASIDE = re.compile(rf"(^|/)({_FOREIGN}|_?(docs?|examples?|samples?|bench(es|marks?)?)|fixtures|templates)/")
_NOT_THE_PRODUCT = re.compile(
    rf"(^|/)({_FOREIGN}|dist|migrations)/|^build/|(^|/)(setup|manage|noxfile|conf)\.py$|(^|/)build\.rs$"
    r"|\.(config|min|d|pb|tst|test-d|bench|stories)\.\w+$"
)
_DATA = re.compile(r"(?i)\.(json\w*|ya?ml|[ct]sv|txt|xml|out|png|bin|dat)$|expected|golden|(fixture|snapshot)s/")
_NOT_DATA = re.compile(r"(?i)(^|/)\.|(^|/)(version|change|requirements|package)[^/]*$")


def is_test_file(path: str) -> bool:
    """A test, or a fixture, helper or data file that lives with tests."""
    by_name = _TEST_NAME.search(path) and not path.endswith((".md", ".rst"))
    return bool(in_test_folder(path) or by_name) and not re.search(r"requirements[\w/-]*\.(txt|in)$", path)


def in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def is_documentation(path: str) -> bool:
    """CLAUDE.md is not, since it can name the test command."""
    return path.endswith((".md", ".rst")) and not path.endswith("CLAUDE.md") and not in_test_folder(path)


def could_be_test_data(path: str) -> bool:
    """Pages, schemas and scripts are not, though tests may be all that names them."""
    return bool(_DATA.search(path)) and not _NOT_DATA.search(path)


def configures_runner(path: str) -> bool:
    return bool(_RUNNER_CONFIGURATION.search(path))


def is_aside(path: str) -> bool:
    """In a folder of examples, documentation or other people's code."""
    return bool(_ASIDE.search(path))


def is_own_code(path: str) -> bool:
    """Whether a source file, named from its project's folder, is what the tests are there to test."""
    aside = _ASIDE.match(path)  # Only at the top: com/example/ and shop/templates/ are packages.
    return not (aside or is_test_file(path) or configures_runner(path) or _NOT_THE_PRODUCT.search(path))
