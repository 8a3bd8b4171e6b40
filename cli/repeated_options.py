"""Refuses a command line of which click would drop a part in silence.

An option that is declared with `multiple=True` adds up. Any other may be repeated only with the same value.
"""

import copy
from itertools import pairwise

import click

from gauntlet.core.status import GauntletError


def refuse_dropped_options(command: click.Command, args: list[str]) -> None:
    """Raise GauntletError if an option has two different values, or would swallow the next option as its value.

    Other mistakes are left for click to report when it parses the same arguments.
    """
    options = [param for param in command.params if isinstance(param, click.Option)]
    option_names: set[str] = set()
    for option in options:
        option_names.update(option.opts, option.secondary_opts)

    given, rest = _parse_every_value(command, args)
    for option in options:
        values = given.get(option.name or "", [])
        _refuse_swallowed_option(option.opts[0], values, option_names, args)
        if len(values) > 1 and not option.multiple:
            _require_equal(option, values)

    if isinstance(command, click.Group) and rest and rest[0] in command.commands:
        refuse_dropped_options(command.commands[rest[0]], rest[1:])


def _parse_every_value(command: click.Command, args: list[str]) -> tuple[dict[str, list[object]], list[str]]:
    """Parse as if every option could be repeated. Return the values by parameter, and the arguments left over."""
    repeatable = copy.copy(command)
    repeatable.params = [copy.copy(param) for param in command.params]
    for param in repeatable.params:
        param.multiple = True
    context = click.Context(repeatable, resilient_parsing=True)
    given, rest, _ = repeatable.make_parser(context).parse_args(list(args))
    return given, rest


def _refuse_swallowed_option(name: str, values: list[object], option_names: set[str], args: list[str]) -> None:
    """Refuse `--note --push`, in which click takes --push for the note. `--note=--push` is allowed."""
    for value in values:
        if value in option_names and (name, value) in pairwise(args):
            raise GauntletError(
                f"{name} needs a value, and is followed by the option {value}.",
                f"Give it one. If that is its value, write {name}={value}.",
            )


def _require_equal(option: click.Option, values: list[object]) -> None:
    converted = {option.type(value, option) for value in values}  # So that 5 and 5.0 are the same.
    if len(converted) == 1:
        return
    if option.secondary_opts:
        raise GauntletError(f"{option.opts[0]} and {option.secondary_opts[0]} contradict each other.", "Give one.")
    remedy = "Give it once."
    if option.name == "profile" and values[0] == "codex":
        remedy += " The Codex start scripts add --profile codex, so use start.sh or start.bat for another profile."
    # The values are not shown, since a test command can hold a password.
    raise GauntletError(f"{option.opts[0]} is given more than once, with different values.", remedy)
