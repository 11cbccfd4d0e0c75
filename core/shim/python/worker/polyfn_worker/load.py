import importlib
import os
import site
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

_ARGUMENT_COUNT = 2
_CO_VARARGS = 0x04


def load_handler(app_dir: str) -> Callable[..., Any]:
    """Return the main function of the app's handler.py."""
    code, packages = os.path.join(app_dir, "function"), os.path.join(app_dir, "site-packages")
    if not os.path.isfile(os.path.join(code, "handler.py")):
        raise FileNotFoundError("the source has no handler.py")
    os.chdir(app_dir)
    sys.path[:0] = [code, packages]
    site.addsitedir(packages)  # Reads the .pth files.
    os.environ["PYTHONPATH"] = os.pathsep.join([code, packages])

    sys.modules.pop("handler", None)  # A warm pod has already imported the warm-up handler.
    importlib.invalidate_caches()
    main: Callable[..., Any] | None = getattr(importlib.import_module("handler"), "main", None)
    if not callable(main):
        raise AttributeError("handler.py does not define a function named main")
    if isinstance(main, FunctionType) and not _takes_two_arguments(main):
        raise TypeError("main must take two arguments, event and context")
    return main


def _takes_two_arguments(function: FunctionType) -> bool:
    """Check the arity of function without the inspect module, which is slower to import than the whole worker."""
    code = function.__code__
    required = code.co_argcount - len(function.__defaults__ or ())
    return required <= _ARGUMENT_COUNT and (code.co_argcount >= _ARGUMENT_COUNT or bool(code.co_flags & _CO_VARARGS))


def describe_load_error(error: BaseException, app_dir: str) -> str:
    """Format an error and its location in the user's code as one line."""
    import traceback

    message = str(error)
    locations = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        message = error.msg
        locations.append((error.filename or "", error.lineno))
    summary = f"{type(error).__name__}: {message}"
    code = os.path.join(app_dir, "function", "")
    for file, line in reversed(locations):
        if file.startswith(code):
            return f"{summary} ({file.removeprefix(code)}:{line})"
    return summary
