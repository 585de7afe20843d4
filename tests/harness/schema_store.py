"""The test registry's schemas and rules. Methods take and return the REST API's JSON bodies."""

import json
import warnings
from typing import Any

import avro.errors
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker

Body = dict[str, Any]


class Refusal(Exception):
    def __init__(self, status: int, code: int, message: str) -> None:
        super().__init__(message)
        self.status, self.code, self.message = status, code, message


def _parse_avro(text: str) -> avro.schema.Schema:
    with warnings.catch_warnings(action="ignore"):
        return avro.schema.parse(text)


def _stored_form(body: Body) -> Body:
    """As in the real registry, white space and the order of an object's keys make no new schema."""
    kind = body.get("schemaType") or "AVRO"
    if kind != "AVRO":
        return {"schema": body["schema"], "schemaType": kind}
    try:
        _parse_avro(body["schema"])
    except (avro.errors.AvroException, KeyError) as error:
        raise Refusal(422, 42201, f"Invalid schema: {error}") from error
    return {"schema": json.dumps(json.loads(body["schema"]), separators=(",", ":"))}


def _same(one: Body, other: Body) -> bool:
    if "schemaType" in one or "schemaType" in other:
        return one == other
    return json.loads(one["schema"]) == json.loads(other["schema"])


class SchemaStore:
    """Compatibility is judged by Apache Avro's own checker, and is BACKWARD unless set."""

    def __init__(self) -> None:
        self.schemas: dict[int, Body] = {}
        self.subjects: dict[str, list[int]] = {}  # the ids of a subject's versions, oldest first
        self.levels: dict[str | None, str] = {None: "BACKWARD"}

    def by_id(self, schema_id: int) -> Body:
        if schema_id not in self.schemas:
            raise Refusal(404, 40403, f"Schema {schema_id} not found")
        return self.schemas[schema_id]

    def uses(self, schema_id: int) -> list[Body]:
        self.by_id(schema_id)
        return [
            {"subject": subject, "version": ids.index(schema_id) + 1}
            for subject, ids in self.subjects.items()
            if schema_id in ids
        ]

    def versions(self, subject: str) -> list[int]:
        if subject not in self.subjects:
            raise Refusal(404, 40401, f"Subject '{subject}' not found.")
        return list(range(1, len(self.subjects[subject]) + 1))

    def version(self, subject: str, version: str | int) -> Body:
        versions = self.versions(subject)
        number = versions[-1] if version in ("latest", "-1") else int(version)
        if number not in versions:
            raise Refusal(404, 40402, f"Version {version} not found.")
        schema_id = self.subjects[subject][number - 1]
        return {"subject": subject, "version": number, "id": schema_id, **self.schemas[schema_id]}

    def look_up(self, subject: str, body: Body) -> Body:
        schema_id = self._id_of(_stored_form(body))
        for number in self.versions(subject):
            if self.subjects[subject][number - 1] == schema_id:
                return self.version(subject, number)
        raise Refusal(404, 40403, "Schema not found")

    def register(self, subject: str, body: Body) -> Body:
        schema = _stored_form(body)
        schema_id = self._id_of(schema) or max(self.schemas, default=0) + 1
        if schema_id not in self.subjects.get(subject, []):
            if conflicts := self._conflicts(subject, schema):
                raise Refusal(
                    409,
                    409,
                    "Schema being registered is incompatible with an earlier schema for subject "
                    f'"{subject}", details: {conflicts}',
                )
            self.schemas.setdefault(schema_id, schema)
            self.subjects.setdefault(subject, []).append(schema_id)
        return {"id": schema_id}

    def test_compatibility(self, subject: str, body: Body) -> Body:
        conflicts = self._conflicts(subject, _stored_form(body))
        return {"is_compatible": not conflicts, "messages": conflicts}

    def level(self, subject: str | None) -> Body:
        return {"compatibilityLevel": self.levels.get(subject, self.levels[None])}

    def set_level(self, subject: str | None, body: Body) -> Body:
        self.levels[subject] = body["compatibility"]
        return body

    def _id_of(self, schema: Body) -> int | None:
        return next((key for key, known in self.schemas.items() if _same(known, schema)), None)

    def _conflicts(self, subject: str, schema: Body) -> list[str]:
        level = self.level(subject)["compatibilityLevel"]
        ids = self.subjects.get(subject, [])
        if "schemaType" in schema:
            return []
        new = _parse_avro(schema["schema"])
        messages: list[str] = []
        for schema_id in ids if level.endswith("TRANSITIVE") else ids[-1:]:
            old = _parse_avro(self.schemas[schema_id]["schema"])
            pairs = {"BACKWARD": [(new, old)], "FORWARD": [(old, new)], "NONE": []}
            pairs["FULL"] = [(new, old), (old, new)]
            for reader, writer in pairs[level.removesuffix("_TRANSITIVE")]:
                checker = ReaderWriterCompatibilityChecker()
                messages += sorted(checker.get_compatibility(reader, writer).messages)
        return messages
