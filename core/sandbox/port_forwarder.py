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

CHANNEL = "GAUNTLET_PORTS_FD"
LOOPBACK = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))


def inside(ports: str, argv: list[str]) -> None:
    with socket.socket(fileno=int(os.environ.pop(CHANNEL))) as channel:
        for port in map(int, ports.split(",")):
            for family, host in LOOPBACK:
                try:
                    with socket.create_server((host, port), family=family) as listener:
                        socket.send_fds(channel, [b"."], [listener.fileno()])
                except OSError as error:
                    if family == socket.AF_INET:  # IPv6 may be turned off.
                        reason = os.strerror(error.errno or 0)
                        sys.exit(f"The sandbox cannot forward port {port}: {reason}. Pass --allow-network instead.")
        channel.shutdown(socket.SHUT_WR)  # bubblewrap still holds a copy.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


def outside(argv: list[str]) -> int:
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        # bubblewrap also needs the descriptor of its seccomp filter, which we inherited.
        child = subprocess.Popen(argv, close_fds=False, env=os.environ | {CHANNEL: str(theirs.fileno())})
    while received := socket.recv_fds(ours, 1, 1)[1]:
        threading.Thread(target=_serve, args=[socket.socket(fileno=received[0])], daemon=True).start()
    return child.wait()


def _serve(listener: socket.socket) -> None:
    while True:
        threading.Thread(target=_relay, args=[listener.accept()[0]], daemon=True).start()


def _relay(client: socket.socket) -> None:
    with client:
        for _, host in LOOPBACK:
            with contextlib.suppress(OSError), socket.create_connection((host, client.getsockname()[1])) as server:
                replies = threading.Thread(target=_copy, args=[server, client], daemon=True)
                replies.start()
                _copy(client, server)
                replies.join()
                return


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each small database query waits 40 ms.
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    if sys.argv[1] == "inside":
        inside(sys.argv[2], sys.argv[3:])
    os._exit(outside(sys.argv[2:]))
