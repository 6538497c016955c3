"""Holds the SDK to the server's OpenAPI document."""

import ast
import re

import make_sync
import make_types
import pytest

from cubby._async import browser

ROUTE = re.compile(r"(GET|PUT|POST|PATCH|DELETE) /\S*")


@pytest.fixture(scope="module")
def document():
    return make_types.fetch()


def routes_in_source():
    """Map each route that a function names to the query parameters that the function gives."""
    found = {}
    for path in (make_sync.PACKAGE / "_async").glob("*.py"):
        for function in ast.walk(ast.parse(path.read_text())):
            if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
                continue
            nodes = list(ast.walk(function))
            queries = [n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == "query"]
            for node in nodes:
                if isinstance(node, ast.Constant) and ROUTE.fullmatch(str(node.value)):
                    names = found.setdefault(node.value, set())
                    names.update(key.value for query in queries for key in query.keys)
    return found


def test_every_route_and_parameter_has_a_call(document):
    wanted = {
        route: {one["name"] for one in operation.get("parameters", []) if one["in"] == "query"}
        for route, operation in make_types.operations(document)
    }
    assert routes_in_source() == wanted


def test_the_types_are_those_of_the_document(document):
    assert make_types.TARGET.read_text() == make_types.render(document), "run tools/make_types.py"


def test_a_browser_call_outwaits_the_longest_hold(document):
    ask_seconds = document["components"]["schemas"]["Writes"]["properties"]["ask_seconds"]
    assert ask_seconds["maximum"] <= browser._APPROVAL_SECONDS
