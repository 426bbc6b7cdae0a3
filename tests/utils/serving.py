"""A web server on this machine, and archives for it to serve."""

import hashlib
import http.server
import io
import tarfile
import threading
import zipfile

import pytest

import oars
from _oars.utils import download


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path[1:])
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(download, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(oars.utils.download, "WEIGHTS_HOME", str(tmp_path / "weights"))
    monkeypatch.setattr(oars.dataset.common, "DATA_HOME", str(tmp_path / "dataset"))
    monkeypatch.setattr(oars.hapi.hub, "HUB_DIR", str(tmp_path / "hub"))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.withheld = {}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/"
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def publish(server, name, content):
    """The URL and the MD5 sum under which `server` now has the file."""
    server.files[name] = content
    return server.url + name, hashlib.md5(content).hexdigest()


def tarred(files, mode="w:gz"):
    """A value that is a str is the target of a link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
