"""The OpenAPI document, against the service that it describes."""

import subprocess
import sysconfig
from pathlib import Path

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
]


def test_every_example_works(server):
    for path, operations in server.get("/openapi.json").json["paths"].items():
        if get := operations.get("get"):
            query = {p["name"]: p["example"] for p in get.get("parameters", ()) if "example" in p}
            assert server.get(path, **query).status == 200, path
        for content in (
            operations.get("post", {}).get("requestBody", {}).get("content", {}).values()
        ):
            assert server.post(path, content["example"]).status == 200, path


def test_schemathesis_finds_nothing(server):
    command = [Path(sysconfig.get_path("scripts")) / "schemathesis", "run"]
    command += [f"{server.url}/openapi.json", "--checks", ",".join(CHECKS), "--max-examples", "25"]
    command += ["--phases", "examples,coverage,fuzzing", "--generation-deterministic"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
