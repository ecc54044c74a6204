"""A TCP proxy in front of the test's own PostgreSQL, which can cut a connection in the middle of a commit."""

import socket
import threading
import time
from contextlib import suppress

from tests.support.servers import free_port

# "request": half of the commit arrives. "answer": it succeeds, and the worker never hears.
# "late": the worker is cut off first, and the commit arrives while it is trying again.
CUTS = ("request", "answer", "late")


def _is_commit(data):
    return b"v1.Receipt" in data and b'"link":' in data


def _hang_up(*connections):
    for connection in connections:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


class Proxy:
    def __init__(self, upstream_port):
        self.port = free_port()
        self.cuts = 0
        self._upstream_port = upstream_port
        self._armed = []

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._listener.close()

    def cut_next_commit(self, how):
        self._armed.append(how)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._upstream_port)) as server,
        ):
            for connection in (client, server):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            muted = threading.Event()
            answers = threading.Thread(target=self._answer, args=(server, client, muted), daemon=True)
            answers.start()
            with suppress(OSError):
                while data := client.recv(2**20):
                    how = self._take_cut() if self._armed and _is_commit(data) else None
                    if how == "request":
                        server.sendall(data[: len(data) // 2])
                        self.cuts += 1
                        break
                    if how:
                        muted.set()
                    if how == "late":
                        _hang_up(client)
                        time.sleep(0.1)
                    server.sendall(data)
                    if how == "late":
                        answers.join(1)
                        self.cuts += 1
                        break
                    self.cuts += how == "answer"
            _hang_up(client, server)
            answers.join()

    def _take_cut(self):
        with suppress(IndexError):  # Another connection was first.
            return self._armed.pop()

    def _answer(self, server, client, muted):
        with suppress(OSError):
            while (data := server.recv(2**20)) and not muted.is_set():
                client.sendall(data)
        _hang_up(client)
