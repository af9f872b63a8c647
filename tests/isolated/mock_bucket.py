"""As much of Google Cloud Storage's JSON API as TensorStore and gcsfs use."""

import email
import itertools
import json
import re
import threading
from urllib.parse import parse_qsl, unquote, urlsplit

STAMP = "2020-01-01T00:00:00.000Z"


class MockBucket:
    def __init__(self):
        self.objects, self._uploads = {}, {}
        self._generations, self._lock = itertools.count(1), threading.Lock()

    def environment(self, url):
        """No credentials, and every address that a client knows of is the mock's."""
        host = urlsplit(url).netloc
        return {
            "STORAGE_EMULATOR_HOST": url, "TENSORSTORE_GCS_HTTP_URL": url,
            "TENSORSTORE_GCS_HTTP_VERSION": "v1", "TENSORSTORE_GCS_BACKEND": "gcs",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none", "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
            "NO_GCE_CHECK": "true", "GCE_METADATA_HOST": host, "GCE_METADATA_ROOT": host,
            "GCE_METADATA_IP": host,
        }  # fmt: skip

    def __call__(self, request):
        with self._lock:
            status, headers, body = self._answer(request)
        if isinstance(body, dict):
            return (
                status,
                {"Content-Type": "application/json", **headers},
                json.dumps(body).encode(),
            )
        return status, headers, body

    def _answer(self, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        if url.path.startswith("/batch"):
            return self._delete_many(request.body.decode())
        if not (match := re.fullmatch(r"(?:/\w+)?/storage/v1/b/runs(/o)?/?(.*)", url.path)):
            return _error(404)
        if url.path.startswith("/upload"):
            return self._upload(request, query)
        if not match[2]:
            return 200, {}, self._list(query) if match[1] else {"name": "runs"}
        if (name := unquote(match[2])) not in self.objects:
            return _error(404)
        if not self._matches(name, query):
            return _error(412)
        if request.method == "DELETE":
            del self.objects[name]
            return 204, {}, b""
        return (
            self._read(name, request, query)
            if query.get("alt") == "media"
            else (200, {}, self._about(name))
        )

    def _about(self, name):
        generation, data = self.objects[name]
        return {
            "kind": "storage#object", "bucket": "runs", "name": name, "size": str(len(data)),
            "generation": str(generation), "timeCreated": STAMP, "updated": STAMP,
        }  # fmt: skip

    def _matches(self, name, query):
        generation = str(self.objects.get(name, [0])[0])
        return query.get("ifGenerationMatch", generation) == generation

    def _read(self, name, request, query):
        generation, data = self.objects[name]
        headers = {"x-goog-generation": generation, "x-goog-stored-content-length": len(data)}
        if query.get("ifGenerationNotMatch") == str(generation):
            return 304, {}, b""
        if not (span := re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers["Range"] or "")):
            return 200, headers, data
        first = int(span[1]) if span[1] else max(len(data) - int(span[2]), 0)
        part = data[first : int(span[2]) + 1 if span[1] and span[2] else None]
        headers["Content-Range"] = f"bytes {first}-{first + len(part) - 1}/{len(data)}"
        return 206, headers, part

    def _list(self, query):
        prefix, items, prefixes = query.get("prefix", ""), [], set()
        for name in sorted(self.objects):
            inside = query.get("startOffset", "") <= name < query.get("endOffset", "\U0010ffff")
            if inside and name.startswith(prefix):
                head, slash, _ = name[len(prefix) :].partition("/")
                if slash and query.get("delimiter"):
                    prefixes.add(f"{prefix}{head}/")
                else:
                    items.append(self._about(name))
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(prefixes)}

    def _upload(self, request, query):
        name, data = query.get("name"), request.body
        if query.get("uploadType") == "multipart":
            header = f"Content-Type: {request.headers['Content-Type']}\n\n".encode()
            about, content = email.message_from_bytes(header + data).get_payload()
            name, data = json.loads(about.get_payload())["name"], content.get_payload(decode=True)
        elif query.get("uploadType") == "resumable":
            self._uploads[key := str(next(self._generations))] = name or json.loads(data)["name"]
            place = f"http://{request.headers['Host']}/upload/storage/v1/b/runs/o?upload_id={key}"
            return 200, {"Location": place}, b""
        elif "upload_id" in query:
            name = self._uploads[query["upload_id"]]
        if not self._matches(name, query):
            return _error(412)
        self.objects[name] = next(self._generations), data
        return 200, {}, self._about(name)

    def _delete_many(self, body):
        parts = []
        for number, name in re.findall(r"\+(\d+)>.*?DELETE \S*/o/([^\s?]+)", body, re.DOTALL):
            status = "204 No Content" if self.objects.pop(unquote(name), None) else "404 Not Found"
            parts.append(f"--b\nContent-ID: <response-x+{number}>\n\nHTTP/1.1 {status}\n\n")
        return (
            200,
            {"Content-Type": "multipart/mixed; boundary=b"},
            f"{''.join(parts)}--b--".encode(),
        )


def _error(status):
    return status, {}, {"error": {"code": status, "message": f"status {status}"}}
