"""Installs requirements.txt into site-packages, the same bytes every time."""

import compileall
import importlib
import os
import py_compile
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = "site-packages"
CONSTRAINTS = Path("polyfn-constraints.txt")
BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "PIP_CERT")


def environment(scratch: Path) -> dict[str, str]:
    """Returns pip's environment, and writes the files that it names into scratch."""
    env = {**os.environ, "PIP_REQUIRE_VIRTUALENV": "false", "PIP_USER": "false", "SOURCE_DATE_EPOCH": "315532801"}
    if extra := env.get("POLYFN_CA_BUNDLE"):  # pip takes only one bundle.
        named = [env[name] for name in BUNDLE_VARIABLES if name in env]
        own = named[0] if named else importlib.import_module("pip._vendor.certifi").where()
        (scratch / "ca.pem").write_bytes(Path(own).read_bytes() + b"\n" + Path(extra).read_bytes())
        env.update(dict.fromkeys(BUNDLE_VARIABLES, str(scratch / "ca.pem")))
    if (config := Path(env.get("PIP_CONFIG_FILE", ""))).is_file():  # pip cannot read past a byte order mark.
        (scratch / "pip.conf").write_text(config.read_text("utf-8-sig"))
        env["PIP_CONFIG_FILE"] = str(scratch / "pip.conf")
    return env


def main() -> int:
    """Runs pip, then compiles what it installed."""
    command = [sys.executable, "-P", "-m", "pip", "install", "--target", TARGET, "--requirement", "requirements.txt"]
    command += ["--no-compile", "--no-input", "--no-color", "--progress-bar=off"]
    command += ["--disable-pip-version-check", "--root-user-action=ignore"]
    if CONSTRAINTS.exists():
        command += ["--constraint", str(CONSTRAINTS)]
    with tempfile.TemporaryDirectory() as scratch:
        status = subprocess.call(command, env=environment(Path(scratch)))
    if status == 0:
        # A read-only folder cannot cache bytecode later, and pip's own would hold times and temporary
        # paths. Files that do not compile are templates or for other versions.
        compileall.compile_dir(TARGET, quiet=2, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    return status


if __name__ == "__main__":
    sys.exit(main())
