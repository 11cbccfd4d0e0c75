"""Dictionary types with the lookup semantics that handlers expect."""

from collections.abc import Callable, Iterable
from typing import Any


class Headers(dict[str, Any]):
    """A dict of HTTP headers with lowercase keys and case-insensitive lookup."""

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(name.lower())

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name.lower(), value)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)

    def update(self, headers: Any) -> None:  # type: ignore[override]
        for name, value in dict(headers).items():
            self[name] = value

    def append(self, name: str, value: Any) -> None:
        values = self.get(name, [])
        self[name] = [*values, value] if isinstance(values, list) else [values, value]


class Namespace(dict[str, Any]):
    """A dict whose keys are also readable as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class MultiDict(dict[str, Any]):
    """Like Bottle's MultiDict: indexing returns a key's last value, and getall returns all values."""

    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        self._pairs = list(pairs)
        super().__init__(self._pairs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name, "")

    def get(self, key: str, default: Any = None, type: Callable[[Any], Any] | None = None) -> Any:  # noqa: A002
        try:
            return type(self[key]) if type else self[key]
        except (KeyError, ValueError):
            return default

    def getall(self, key: str) -> list[Any]:
        return [value for name, value in self._pairs if name == key]

    def allitems(self) -> list[tuple[str, Any]]:
        return list(self._pairs)

    getlist = getall
    getunicode = get
