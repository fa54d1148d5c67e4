import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from fleetdiff.server.openapi import OPEN_PATHS
from tests.support.routes import all_routes


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def document(client_for):
    return client_for(None).get("/openapi.json").json()


def operations(document):
    return {
        f"{method.upper()} {path}": each for path, item in document["paths"].items() for method, each in item.items()
    }


def examples_of(content, document):
    schema = content.get("schema", {})
    model = document["components"]["schemas"].get(schema.get("$ref", "").rpartition("/")[2], {})
    named = [example["value"] for example in content.get("examples", {}).values()]
    return [
        *([content["example"]] if "example" in content else []),
        *named,
        *schema.get("examples", []),
        *model.get("examples", []),
    ]


def gaps(name, operation, document):
    yield from (f"no {part}" for part in ("summary", "description", "tags") if not operation.get(part))
    yield from (
        f"{each['name']} is not described" for each in operation.get("parameters", []) if not each.get("description")
    )
    replies = operation["responses"]
    if name.split()[1] not in OPEN_PATHS and not (
        operation.get("security") and {"401", "403", "429", "503"} <= set(replies)
    ):
        yield "no security, or not its error replies"
    for part, body in {"the request": operation.get("requestBody", {}), **replies}.items():
        for media_type, content in body.get("content", {}).items():
            if media_type == "application/json":
                if not content.get("schema"):
                    yield f"{part} has no schema"
                if not (examples := examples_of(content, document)):
                    yield f"{part} has no example"
                validator = Draft202012Validator({**content.get("schema", {}), "components": document["components"]})
                yield from (
                    f"{part}'s example: {error.message}" for each in examples for error in validator.iter_errors(each)
                )


def test_the_document_is_valid_and_has_every_route_of_the_api(app, document):
    validate(document)
    served = {f"{method} {path}" for method, path in all_routes(app) if path.startswith("/api/") or path == "/metrics"}
    assert served <= set(operations(document))


def test_every_operation_has_words_examples_that_fit_and_its_error_replies(document):
    found = [f"{name}: {gap}" for name, each in operations(document).items() for gap in gaps(name, each, document)]
    assert not found, "\n".join(found)


def test_every_operation_that_needs_a_token_names_its_scopes(document):
    described = {name: each["description"] for name, each in operations(document).items() if "security" in each}
    assert [name for name, description in described.items() if description.count("Scope: ") != 1] == []
    assert described["POST /api/v1/deploys"].endswith("Scope: `deploy` or `admin`.")
    assert described["GET /api/v1/audit"].endswith("Scope: `admin`.")
