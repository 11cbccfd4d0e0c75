"""Implements context.dapr. The shim sends the requests, and each method blocks until the result arrives."""

from collections.abc import Callable, Mapping
from typing import Any

from .services import Services
from .values import to_data_members

Metadata = Mapping[str, Any] | None


class Dapr:
    def __init__(self, services: Services, traceparent: Callable[[], str | None]) -> None:
        self._services = services
        self._traceparent = traceparent

    def invoke(self, app_id: str, path: str, data: Any = None, method: str | None = None) -> Any:
        return self._run_operation("invoke", app_id, path, None, method=method, **to_data_members(data))

    def publish(self, pubsub: str, topic: str, data: Any, metadata: Metadata = None) -> None:
        self._run_operation("publish", pubsub, topic, metadata, **to_data_members(data))

    def save_state(self, store: str, key: str, value: Any, metadata: Metadata = None) -> None:
        self._run_operation(
            "saveState", store, key, metadata, **({"data": None} if value is None else to_data_members(value))
        )

    def get_state(self, store: str, key: str, metadata: Metadata = None) -> Any:
        return self._run_operation("getState", store, key, metadata)

    def delete_state(self, store: str, key: str, metadata: Metadata = None) -> None:
        self._run_operation("deleteState", store, key, metadata)

    def get_secret(self, store: str, name: str, metadata: Metadata = None) -> Any:
        return self._run_operation("getSecret", store, name, metadata)

    def _run_operation(self, name: str, target: str, key: str, metadata: Metadata, **rest: Any) -> Any:
        strings = {item: _to_text(value) for item, value in (metadata or {}).items()}
        operation = {"name": name, "target": target, "key": _to_text(key), "metadata": strings, **rest}
        return self._services.send_request({"dapr": operation, "traceparent": self._traceparent()})


class Context(dict[str, Any]):
    """A handler's second argument. The Dapr client is not a dict item, so the context stays serializable."""

    def __init__(self, items: Mapping[str, Any], dapr: Dapr) -> None:
        super().__init__(items)
        self.dapr = dapr

    def __missing__(self, key: str) -> Dapr:
        if key != "dapr":
            raise KeyError(key)
        return self.dapr


def _to_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
