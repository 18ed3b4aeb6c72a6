"""A stand-in for the Kubeflow Pipelines API, after the v2beta1 spec and the API server at 2.18.

As there: experiments, pipelines and versions have unique names (409), runs and recurring runs do not; uploading a
pipeline also makes a version of the same name; lists come in pages and omit empty fields; a multi-user server wants a
bearer token and a namespace, answers 403 elsewhere, but 400 to a refused upload; a single-user one ignores namespaces.
"""

import json
import re
import threading
from collections import defaultdict
from contextlib import contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import yaml

PAGE = 2
KINDS = {"experiments": "experiments", "pipelines": "pipelines", "runs": "runs", "recurringruns": "recurringRuns"}
ID_FIELDS = {
    "experiments": "experiment_id",
    "pipelines": "pipeline_id",
    "pipeline_versions": "pipeline_version_id",
    "runs": "run_id",
    "recurringRuns": "recurring_run_id",
}


class Refusal(Exception):
    pass


class KfpApi:
    def __init__(self):
        self.url = ""
        self.stored = defaultdict(list)
        # Set both for a multi-user server.
        self.namespace = self.token = None
        # Called with (method, path) before and after a request takes effect; may raise Refusal(status).
        self.before = self.after = lambda method, path: None

    def answer(self, method, path, query, authorization, body):
        if path == "healthz":
            return {"multi_user": True} if self.namespace else {}
        if self.namespace:
            if authorization != f"Bearer {self.token}":
                raise Refusal(401)
            named = path in ("experiments", "pipelines", "pipelines/upload")
            if named and (query.get("namespace") or body.get("namespace")) != self.namespace:
                raise Refusal(400 if path == "pipelines/upload" else 403)
        if method == "GET":
            if versions := re.fullmatch(r"pipelines/(.+)/versions", path):
                return self.page("pipeline_versions", query, pipeline_id=versions[1])
            return self.page(KINDS[path], query, **{key: query[key] for key in query.keys() & {"experiment_id"}})
        if path == "pipelines/upload":
            pipeline = self.add("pipelines", {"display_name": query["name"]})
            self.add_version(query["name"], pipeline["pipeline_id"], body)
            return pipeline
        if path == "pipelines/upload_version":
            return self.add_version(query["name"], query["pipelineid"], body)
        if change := re.fullmatch(r"(\w+)/(.+):(\w+)", path):
            kind, update = KINDS[change[1]], {"status": f"{change[3].upper()}D"}
            self.find(kind, change[2]).update({"state": "CANCELING"} if change[3] == "terminate" else update)
            return {}
        if path != "experiments":
            self.find("experiments", body["experiment_id"])
            self.find("pipeline_versions", body["pipeline_version_reference"]["pipeline_version_id"])
        status = {"status": f"{body['mode']}D"} if path == "recurringruns" else {}
        return self.add(KINDS[path], body | ({"state": "PENDING"} if path == "runs" else status))

    def add(self, kind, fields):
        unique = kind not in ("runs", "recurringRuns")
        if unique and any(other["display_name"] == fields["display_name"] for other in self.stored[kind]):
            raise Refusal(409)
        self.stored[kind].append(fields | {ID_FIELDS[kind]: f"{kind}-{len(self.stored[kind])}"})
        return self.stored[kind][-1]

    def add_version(self, name, pipeline_id, upload):
        return self.add("pipeline_versions", {"display_name": name, "pipeline_id": pipeline_id} | upload)

    def find(self, kind, identifier):
        for found in self.stored[kind]:
            if found[ID_FIELDS[kind]] == identifier:
                return found
        raise Refusal(404)

    def page(self, kind, query, **wanted):
        for predicate in json.loads(query.get("filter", "{}")).get("predicates", []):
            assert predicate["operation"] in ("EQUALS", 1)  # An enum goes by its name or its number.
            wanted[predicate["key"]] = predicate["stringValue"]
        found = [fields for fields in self.stored[kind] if wanted.items() <= fields.items()]
        start = int(query.get("page_token") or 0)
        more = str(start + PAGE) if start + PAGE < len(found) else None
        return {
            key: value for key, value in {kind: found[start : start + PAGE], "next_page_token": more}.items() if value
        }


def _parse(content_type, content):
    if not content_type.startswith("multipart/"):
        return json.loads(content or "{}")
    (file,) = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + content).get_payload()
    assert file.get_param("name", header="Content-Disposition") == "uploadfile"
    return {"pipeline_spec": next(yaml.load_all(file.get_payload(decode=True), yaml.CSafeLoader))}


@contextmanager
def kfp_api():
    api = KfpApi()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            address = urlsplit(self.path)
            path, query = address.path.removeprefix("/apis/v2beta1/"), dict(parse_qsl(address.query))
            body = _parse(
                self.headers.get("Content-Type", ""), self.rfile.read(int(self.headers["Content-Length"] or 0))
            )
            try:
                api.before(self.command, path)
                status, reply = 200, api.answer(self.command, path, query, self.headers["Authorization"], body)
                api.after(self.command, path)
            except Refusal as refusal:
                status, reply = refusal.args[0], {"message": "refused"}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        api.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield api
        finally:
            server.shutdown()
