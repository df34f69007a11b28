"""Puts the pages into the application."""

from fastapi import FastAPI, Request
from starlette.responses import Response

from turnscope.api.responses import json_error


def install(app: FastAPI) -> None:
    """Add the pages and their static files."""


def error_page(request: Request, error: Exception) -> Response:
    """The answer to any error outside the API."""
    return json_error(request, error)
