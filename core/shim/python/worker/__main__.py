"""The Python worker: it loads the handler and invokes it for each request that the shim sends."""

import sys

from polyfn_worker.worker import Worker

if __name__ == "__main__":
    del sys.path[0]  # The shim removes this directory once the handler has loaded.
    Worker().serve()
