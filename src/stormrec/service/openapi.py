"""The routes as an OpenAPI document."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, get_args

import msgspec

from stormrec.service import limits
from stormrec.service.replies import Error, Page, Receipt
from stormrec.service.routing import Route

Json = dict[str, Any]

_REFUSALS = {
    "400": "The request cannot be used.",
    "401": "It needs an API key.",
    "403": "The key is of another role, the Host is foreign, or another site's page sent it.",
    "408": f"The body took more than {limits.UPLOAD_SECONDS} seconds to come.",
    "413": f"The body has more than {limits.BODY_BYTES:,} bytes or {limits.RECORDS:,} records.",
    "414": f"The query has more than {limits.QUERY_BYTES:,} bytes.",
    "503": "A store is out of reach, or the service is overloaded. Try again.",
}
_NEVER = {"GET": ("408", "413"), "POST": ("414",)}
_RETRY_AFTER = {"required": True, "description": "Seconds.", "schema": {"type": "integer"}}


def describe(routes: Sequence[Route]) -> Json:
    description = _Description()
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = description.operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "stormrec", "version": version("stormrec")},
        "paths": paths,
        "components": {
            "schemas": description.schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


class _Description:
    def __init__(self) -> None:
        self.schemas: Json = {}

    def operation(self, route: Route) -> Json:
        summary, _, more = (inspect.getdoc(route.handler) or "").partition("\n\n")
        operation: Json = {
            "operationId": f"{route.method.lower()}_{route.handler.__name__}",
            "summary": summary,
            "description": " ".join(more.split()),
            "responses": self._responses(route),
        }
        if route.role:
            operation["security"] = [{"key": [route.role]}, {}]  # none, where no keys are set
        if route.takes and route.method == "GET":
            operation["parameters"] = self._parameters(route.takes)
        elif route.takes:
            operation["requestBody"] = {"required": True, "content": self._body(route.takes)}
        return operation

    def _responses(self, route: Route) -> Json:
        given = {"text/plain": {}} if route.gives is Page else self._json(route.gives)
        responses: Json = {"200": {"description": "Done.", "content": given}}
        for status, meaning in _REFUSALS.items():
            if status not in _NEVER[route.method] and (route.role or status in ("403", "503")):
                responses[status] = {"description": meaning, "content": self._json(Error)}
        if route.gives is Receipt:
            either = {"anyOf": [self._reference(Receipt), self._reference(Error)]}
            responses["400"]["content"] = {"application/json": {"schema": either}}
        if "400" in responses:  # the HTTP parser's own refusals, as of a URL beyond 64 KiB
            responses["400"]["content"]["text/plain"] = {}
        responses["503"]["headers"] = {"Retry-After": _RETRY_AFTER}
        return responses

    def _parameters(self, shape: type) -> list[Json]:
        whole = self._schema(shape)
        parameters = []
        for name, described in whole["properties"].items():
            schema = _in_a_query(described)
            parameter = {"name": name, "in": "query", "required": name in whole["required"]}
            parameter |= {"description": schema.pop("description"), "schema": schema}
            if examples := schema.pop("examples", None):
                parameter["example"] = examples[0]
            parameters.append(parameter)
        return parameters

    def _body(self, takes: Any) -> Json:
        if not get_args(takes):
            return self._json(takes)
        record = get_args(takes)[1]
        one, example = self._reference(record), self._example(self._schema(record))
        several = {"type": "array", "items": one, "maxItems": limits.RECORDS}
        lines = 2 * f"{msgspec.json.encode(example).decode()}\n"
        return {
            "application/json": {"schema": {"anyOf": [one, several]}, "example": example},
            "text/plain": {"schema": {"type": "string"}, "example": lines},
        }

    def _json(self, shape: type) -> Json:
        schema = self._reference(shape)
        return {"application/json": {"schema": schema, "example": self._example(schema)}}

    def _example(self, schema: Json) -> Any:
        """From its parts' examples. An optional part that has none is left out."""
        if "examples" in schema:
            return schema["examples"][0]
        if "$ref" in schema:
            return self._example(self.schemas[schema["$ref"].rpartition("/")[2]])
        if "properties" in schema:
            return {
                name: self._example(part)
                for name, part in schema["properties"].items()
                if name in schema["required"] or "examples" in part
            }
        if "items" in schema:
            return [self._example(schema["items"])]
        plain = {"string": "text", "integer": 0, "number": 0, "boolean": True, "object": {}}
        return plain.get(schema.get("type", ""))

    def _reference(self, shape: type) -> Json:
        (reference,), schemas = msgspec.json.schema_components(
            [shape], ref_template="#/components/schemas/{name}"
        )
        self.schemas |= schemas
        return reference

    def _schema(self, shape: type) -> Json:
        return msgspec.json.schema(shape)["$defs"][shape.__name__]


def _in_a_query(schema: Json) -> Json:
    """A query has no null, and an id or a time in it is always text."""
    schema = {key: value for key, value in schema.items() if value is not None}
    if choices := schema.pop("anyOf", None):
        ranked = sorted(choices, key=lambda c: (c["type"] != "string", c["type"] == "null"))
        schema |= ranked[0]
    if "items" in schema:
        schema["items"] = _in_a_query(schema["items"])
    return schema
