"""Implements the subset of Bottle's request and response APIs that handlers written for Kyma use."""

import io
import json
from functools import cached_property
from typing import Any

from .containers import Headers, MultiDict, Namespace
from .reply import Reply


def parse_query(query: str) -> list[tuple[str, str]]:
    from urllib.parse import parse_qsl

    return parse_qsl(query, keep_blank_values=True)


class Request:
    def __init__(self, fields: dict[str, Any], query_string: str, peer: str) -> None:
        self._fields = fields
        self._peer = peer
        self.method: str = fields["method"]
        self.headers: Headers = fields["headers"]
        self.query_string = query_string

    @property
    def path(self) -> str:
        from urllib.parse import unquote

        return unquote(self._fields["path"])

    @property
    def url(self) -> str:
        origin = f"{self.headers.get('x-forwarded-proto', 'http')}://{self.headers['host']}"
        return f"{origin}{self._fields['path']}?{self.query_string}".removesuffix("?")

    @property
    def remote_addr(self) -> str:
        return self._peer.rpartition(":")[0].strip("[]")

    @property
    def content_type(self) -> str:
        return str(self.headers.get("content-type", "")).lower()

    @property
    def content_length(self) -> int:
        return len(self._fields["rawBody"])

    @property
    def body(self) -> io.BytesIO:
        return io.BytesIO(self._fields["rawBody"])

    @cached_property
    def json(self) -> Any:
        if "json" not in self.content_type or not self._fields["rawBody"]:
            return None
        if self.content_type.startswith("application/cloudevents+json"):
            return json.loads(self._fields["rawBody"])
        return self._fields.get("data")

    @cached_property
    def query(self) -> MultiDict:
        return MultiDict(parse_query(self.query_string))

    @cached_property
    def forms(self) -> MultiDict:
        if self.content_type.startswith("application/x-www-form-urlencoded"):
            return MultiDict(parse_query(self._fields["rawBody"].decode(errors="replace")))
        form = self._fields.get("data", {}) if self.content_type.startswith("multipart/form-data") else {}
        return MultiDict(
            (name, value) for name, values in form.items() for value in (values if type(values) is list else [values])
        )

    @cached_property
    def params(self) -> MultiDict:
        return MultiDict(self.query.allitems() + self.forms.allitems())

    @cached_property
    def files(self) -> MultiDict:
        return MultiDict((file.field, _to_upload(file)) for file in self._fields["files"])

    @cached_property
    def cookies(self) -> MultiDict:
        from http.cookies import SimpleCookie

        return MultiDict((name, cookie.value) for name, cookie in SimpleCookie(self.get_header("cookie", "")).items())

    def get_header(self, name: str, default: Any = None) -> Any:
        return self.headers.get(name, default)

    def get_cookie(self, key: str, default: Any = None) -> Any:
        return self.cookies.get(key, default)


def _to_upload(file: Namespace) -> Namespace:
    return Namespace(name=file.field, filename=file.filename, content_type=file.contentType, file=io.BytesIO(file.data))


class Response:
    __slots__ = ("_reply",)  # Assigning an unsupported attribute raises AttributeError.

    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    @property
    def status(self) -> Any:
        return self._reply.status

    @status.setter
    def status(self, status: int | str) -> None:
        self._reply.status = status

    status_code = status

    @property
    def headers(self) -> Headers:
        return self._reply.headers

    @property
    def content_type(self) -> Any:
        return self.headers.get("content-type")

    @content_type.setter
    def content_type(self, value: str) -> None:
        self.headers["content-type"] = value

    def set_header(self, name: str, value: Any) -> None:
        self.headers[name] = value

    def add_header(self, name: str, value: Any) -> None:
        self.headers.append(name, value)
