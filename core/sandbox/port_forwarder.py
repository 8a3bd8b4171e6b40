"""Carries chosen ports of this machine's loopback into a sandbox that has a network of its own.

The inner half listens inside the sandbox, hands its sockets out and becomes the command. The outer half accepts on
them, so nothing that the command can reach decides where a connection goes.

    port_forwarder.py outside BWRAP... port_forwarder.py inside PORT,PORT COMMAND...
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading

CHANNEL_VARIABLE = "GAUNTLET_PORTS_FD"
LOOPBACK = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))
CHUNK_BYTES = 65536


def inside(ports: str, argv: list[str]) -> None:
    """Listen on each port, hand the sockets to the outer half, and become the command."""
    with socket.socket(fileno=int(os.environ.pop(CHANNEL_VARIABLE))) as channel:
        for port in map(int, ports.split(",")):
            _send_listeners(channel, port)
        channel.shutdown(socket.SHUT_WR)  # Closing would not end the stream, since bubblewrap still holds a copy.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


def _send_listeners(channel: socket.socket, port: int) -> None:
    for family, host in LOOPBACK:
        try:
            with socket.create_server((host, port), family=family) as listener:
                socket.send_fds(channel, [b"."], [listener.fileno()])
        except OSError as error:
            if family == socket.AF_INET:  # IPv6 may be turned off.
                reason = os.strerror(error.errno or 0)
                sys.exit(f"The sandbox cannot forward port {port}: {reason}. Pass --allow-network instead.")


def outside(argv: list[str]) -> int:
    """Start the sandbox, serve the sockets that come out of it, and return its exit code."""
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        # bubblewrap also needs the descriptor of its seccomp filter, which we inherited.
        child = subprocess.Popen(argv, close_fds=False, env=os.environ | {CHANNEL_VARIABLE: str(theirs.fileno())})
    while True:
        _, descriptors, _, _ = socket.recv_fds(ours, bufsize=1, maxfds=1)
        if not descriptors:
            return child.wait()
        listener = socket.socket(fileno=descriptors[0])
        threading.Thread(target=_serve, args=[listener], daemon=True).start()


def _serve(listener: socket.socket) -> None:
    while True:
        client, _ = listener.accept()
        threading.Thread(target=_relay, args=[client], daemon=True).start()


def _relay(client: socket.socket) -> None:
    """Connect a client in the sandbox to the same port on this machine, at the first address that answers."""
    with client:
        port = client.getsockname()[1]
        for _, host in LOOPBACK:
            with contextlib.suppress(OSError), socket.create_connection((host, port)) as server:
                replies = threading.Thread(target=_copy, args=[server, client], daemon=True)
                replies.start()
                _copy(client, server)
                replies.join()
                return


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each small database query waits 40 ms.
        while data := source.recv(CHUNK_BYTES):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    if sys.argv[1] == "inside":
        inside(sys.argv[2], sys.argv[3:])
    os._exit(outside(sys.argv[2:]))
