"""Builds a seccomp filter for the system calls that reach past Linux's namespaces.

- The kernel's keyrings hold the user's Kerberos tickets, disk keys and stored passwords.
- A vsock leads to the host of a virtual machine, as under WSL 2, whatever the network namespace.

Nothing else is refused: browsers, debuggers and sanitizers need the calls that a stricter filter would take away.
"""

import contextlib
import errno
import os
import platform
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class _Abi(NamedTuple):
    """The numbers that one kind of program uses for the system calls that we filter."""

    audit_arch: int
    keyring_calls: tuple[int, int, int]
    """add_key, request_key and keyctl."""
    socket: int
    socketcall: int | None = None


# A 64-bit kernel also takes the calls of 32-bit programs, under other numbers.
_ABIS = {
    "x86_64": (
        _Abi(0xC000003E, (248, 249, 250), socket=41),
        _Abi(0x40000003, (286, 287, 288), socket=359, socketcall=102),
    ),
    "aarch64": (
        _Abi(0xC00000B7, (217, 218, 219), socket=198),
        _Abi(0x40000028, (309, 310, 311), socket=281),
    ),
}
_IO_URING_SETUP = 425
_AF_VSOCK = 40
_SYS_SOCKET = 1
_X32_BIT = 0x40000000
"""Set in the calls of x32 programs, whose numbers are otherwise those of x86_64."""

# The operations of classic BPF.
_LOAD = 0x20
_AND = 0x54
_JUMP_IF_EQUAL = 0x15
_RETURN = 0x06
# Offsets in the kernel's `struct seccomp_data`.
_NUMBER = 0
_ARCH = 4
_FIRST_ARGUMENT = 16
# What a filter can return.
_ALLOW = 0x7FFF0000
_FAIL_WITH = 0x00050000


@contextlib.contextmanager
def opened_filter(*, network: bool) -> Iterator[list[int]]:
    """Yield a list of one file descriptor from which bubblewrap can read the filter, or none on other processors."""
    abis = _ABIS.get(platform.machine())
    if not abis:
        yield []
        return
    reading, writing = os.pipe()
    try:
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(_program(abis, network))
        yield [reading]
    finally:
        os.close(reading)


def _program(abis: Sequence[_Abi], network: bool) -> bytes:
    steps = []
    for abi in abis:
        steps.append(_step(_LOAD, _ARCH))
        steps += _when(abi.audit_arch, _rules(abi, network))
    steps.append(_step(_RETURN, _ALLOW))
    return b"".join(steps)


def _rules(abi: _Abi, network: bool) -> list[bytes]:
    # These calls fail as if the kernel were built without them, which programs are prepared for.
    absent = [_step(_RETURN, _FAIL_WITH | errno.ENOSYS)]
    rules = [_step(_LOAD, _NUMBER), _step(_AND, 0xFFFFFFFF ^ _X32_BIT)]
    for number in abi.keyring_calls:
        rules += _when(number, absent)
    if not network:
        rules += _when(abi.socket, _refuse_first_argument(_AF_VSOCK))
        # These two can make a socket of a kind that the filter cannot see.
        rules += _when(_IO_URING_SETUP, absent)
        if abi.socketcall:
            rules += _when(abi.socketcall, _refuse_first_argument(_SYS_SOCKET))
    return [*rules, _step(_RETURN, _ALLOW)]


def _refuse_first_argument(value: int) -> list[bytes]:
    """Return the steps that refuse a call whose first argument is `value`, and allow any other."""
    refusal = [_step(_RETURN, _FAIL_WITH | errno.EAFNOSUPPORT)]
    return [_step(_LOAD, _FIRST_ARGUMENT), *_when(value, refusal), _step(_RETURN, _ALLOW)]


def _when(value: int, steps: list[bytes]) -> list[bytes]:
    """Return steps that run `steps` if what was last loaded equals `value`, and otherwise skip them."""
    return [_step(_JUMP_IF_EQUAL, value, skip=len(steps)), *steps]


def _step(operation: int, operand: int, skip: int = 0) -> bytes:
    """Return one instruction, as a `struct sock_filter`. `skip` is how far a jump goes when its test fails."""
    return struct.pack("=HBBI", operation, 0, skip, operand)
