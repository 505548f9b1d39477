"""A TCP proxy on loopback whose connections a test can cut, or stall without a word."""
import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port):
        self.target = ("127.0.0.1", port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.sockets = []
        self.stalled = set()
        self.stalls_new = False
        self.swallow = None  # The answer to the next request that holds these bytes is lost.
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                server = socket.create_connection(self.target)
                self.sockets += [client, server]
                if self.stalls_new:
                    self.stalled |= {client, server}
                deaf = threading.Event()
                for ends in ((client, server, deaf, True), (server, client, deaf, False)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink, deaf, is_request):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and not (deaf.is_set() and not is_request):
                if is_request and self.swallow and self.swallow in data:
                    self.swallow = None
                    deaf.set()
                if source not in self.stalled:
                    sink.sendall(data)
        self.end(source, sink)

    @staticmethod
    def end(*sockets):
        for each in sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def cut(self):
        self.end(*self.sockets)

    def stall(self, new_ones_too=False):
        """Those that are open never carry anything again."""
        self.stalls_new = new_ones_too
        self.stalled |= set(self.sockets)

    def close(self):
        self.end(self.listener, *self.sockets)
        self.listener.close()
