"""A TCP proxy whose open connections can be frozen without being closed, as a failed middlebox would."""

import contextlib
import socket
import socketserver
import threading


class Freezer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, host, target_port):
        super().__init__((host, 0), _Connection)
        self.target = (host, target_port)
        self.port = self.server_address[1]
        self.generation = 0  # Connections of an earlier one carry nothing.
        self.refusing = False
        self.ended = threading.Event()
        self.sockets = []

    def freeze(self):
        self.generation += 1

    @contextlib.contextmanager
    def cut(self):
        """Close every connection, and each new one until the block ends."""
        self.refusing = True
        self._close_all()
        try:
            yield
        finally:
            self.refusing = False

    def _close_all(self):
        while self.sockets:
            with contextlib.suppress(OSError):
                self.sockets.pop().shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.ended.set()
        self._close_all()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self._generation = self.server.generation
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as upstream:
            self.server.sockets += [self.request, upstream]
            if not self.server.refusing:
                threading.Thread(target=self._pump, args=[upstream, self.request], daemon=True).start()
                self._pump(self.request, upstream)

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and self._generation == self.server.generation:
                sink.sendall(data)
        if self._generation != self.server.generation:
            self.server.ended.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
