"""The names that a program can be written against."""

import typer

from tests.test_docs import settings_of
from turnscope.cli.commands import app
from turnscope.config import Settings


def public_names(openapi):
    settings = (f"setting {name}" for name, _ in settings_of(Settings))
    return {*settings, *_commands(typer.main.get_command(app), "turnscope"), *_routes(openapi)}


def _commands(command, path):
    flags = (flag for parameter in command.params for flag in parameter.opts if flag.startswith("-"))
    yield path
    yield from (f"{path} {flag}" for flag in flags)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _routes(openapi):
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            queries = (each["name"] for each in operation.get("parameters", ()) if each["in"] == "query")
            yield f"{method.upper()} {path}"
            yield from (f"{method.upper()} {path}?{name}" for name in queries)
