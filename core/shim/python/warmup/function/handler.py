"""A warm pod runs this before it loads a Function, so that common modules are already imported."""

import asyncio  # noqa: F401
import base64  # noqa: F401
import dataclasses  # noqa: F401
import datetime  # noqa: F401
import logging  # noqa: F401
import urllib.parse  # noqa: F401
from typing import Any


def main(event: Any, _context: Any) -> dict[str, Any]:
    return {"statusCode": 200, "headers": {"X-Warm-Up": "true"}, "body": event.get("data", "warm")}
