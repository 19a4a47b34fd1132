"""A real package index on loopback, with small real wheels."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

# An sdist's build backend that needs nothing from any index.
BACKEND = """
import shutil
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    shutil.copy({wheel!r}, wheel_directory)
    return {wheel!r}
"""


def _metadata(name, version, requires, extras):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Provides-Extra: {extra}" for extra in extras]
    return "\n".join([*lines, *(f"Requires-Dist: {text}" for text in requires)]) + "\n"


def _wheel(stem, metadata, files, tag):
    files = {
        **files,
        f"{stem}.dist-info/METADATA": metadata,
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    listed = [*files, f"{stem}.dist-info/RECORD"]
    files[listed[-1]] = "".join(f"{name},,\n" for name in listed)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _sdist(stem, metadata, wheel_name, wheel):
    files = {
        "PKG-INFO": metadata.encode(),
        "pyproject.toml": b'[build-system]\nrequires=[]\nbuild-backend="b"\nbackend-path=["."]\n',
        "b.py": BACKEND.format(wheel=wheel_name).encode(),
        wheel_name: wheel,
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{stem}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, path = self.server.index, unquote(self.path)
        status, body = index.answer(path)
        headers = {"Content-Type": "text/html"}
        if status == 200:
            headers["ETag"] = f'"{hashlib.sha256(body).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                status, body = 304, b""
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            if status == 200 and path.startswith("/files/"):
                index.downloads.append(path.removeprefix("/files/"))
            self.wfile.write(body[: len(body) // 2])
            index.halfway(path)
            self.wfile.write(body[len(body) // 2 :])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class LoopbackIndex:
    """Gives ETags, but no hashes or upload times. `missing` is the status for a path it lacks."""

    def __init__(self, missing):
        self.missing = missing
        self.projects = {}
        self.requests = []
        self.downloads = []
        """The files whose content it has sent."""
        self.halfway = lambda path: None
        """Called when half of an answer is sent."""
        self.override = lambda path: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.index = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, version, files=(), requires=(), extras=(), sdist=False, tag="py3-none-any"):
        stem = f"{name.replace('-', '_')}-{version}"
        metadata = _metadata(name, version, requires, extras)
        filename = f"{stem}-{tag}.whl"
        content = _wheel(stem, metadata, dict(files), tag)
        if sdist:
            filename, content = f"{stem}.tar.gz", _sdist(stem, metadata, filename, content)
        self.projects.setdefault(name, {})[filename] = content

    def add_rocm(
        self,
        version,
        libraries="rocm-sdk-libraries-gfx1151",
        files=(),
        extras=("libraries",),
        sdist=True,
    ):
        requires = [f"rocm-sdk-core=={version}", f"{libraries}=={version}; extra == 'libraries'"]
        self.add("rocm", version, requires=requires, extras=extras, sdist=sdist)
        self.add("rocm-sdk-core", version, {"_rocm_sdk_core/lib/real": "", **dict(files)})
        self.add(libraries, version, {"_rocm_sdk_libraries_gfx1151/lib/real": ""})

    def answer(self, path):
        self.requests.append(path)
        files = {name: data for found in self.projects.values() for name, data in found.items()}
        name = path.strip("/").removeprefix("files/")
        if answer := self.override(path):
            return answer
        if name in files:
            return 200, files[name]
        if name in ("", "flat") or name in self.projects:
            targets = files if name == "flat" else self.projects.get(name)
            links = (
                [f"/files/{quote(f)}" for f in targets]
                if name
                else [f"{p}/" for p in self.projects]
            )
            return 200, "".join(
                f'<a href="{link}">{unquote(link).removeprefix("/files/")}</a>' for link in links
            ).encode()
        return self.missing, b"no"
