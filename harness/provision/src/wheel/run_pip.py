"""Runs pip with only those of the user's settings that say where packages come from.

The others are meant for the user's own installations. `require-virtualenv` would stop a download, `quiet` would
hide a list of versions, and `constraint` or `platform` would choose another wheel.

pip has no public way to ask for a setting: `pip config list` does not show which of several files wins. So this asks
pip's parser, as pip-tools does. If a release of pip breaks that, rankle falls back on its pinned pip.

Arguments: the working folder, a file of further authorities to trust, and then pip's own arguments.
"""

import codecs
import os
import runpy
import sys
import tempfile
from typing import IO, Any, Dict, Iterable

SOURCE_OPTIONS = """
    index-url pypi-url extra-index-url no-index find-links uploaded-prior-to
    proxy no-proxy-env timeout default-timeout retries resume-retries
    cert client-cert trusted-host keyring-provider
""".split()
# Options that take a list of features, and the features that concern the source.
SOURCE_FEATURES = {"use-feature": {"truststore"}, "use-deprecated": {"legacy-certs", "html5lib"}}


def variable(option: str) -> str:
    return "PIP_" + option.upper().replace("-", "_")


def keep_only_variables(options: Iterable[str]) -> None:
    kept = {variable(option) for option in options}
    for name in list(os.environ):
        if name.startswith("PIP_") and name.upper() not in kept:
            del os.environ[name]


def source_settings(section: str) -> Dict[str, Any]:
    """The options about the source that are set in variables, or else under [section] or [global] in pip.conf."""
    from pip._internal.commands import create_command

    parser = create_command("download").parser
    parser.name = section
    values, _ = parser.parse_args([])
    settings = {}
    for name in [*SOURCE_OPTIONS, *SOURCE_FEATURES]:
        option = parser.get_option("--" + name)
        if option is None or option.dest is None:
            continue
        value = getattr(values, option.dest)
        if value != parser.defaults.get(option.dest):
            settings[name] = [it for it in value if it in SOURCE_FEATURES[name]] if name in SOURCE_FEATURES else value
    return settings


def trust_also(authorities: str, joined: IO[bytes]) -> None:
    """pip takes one file of authorities, so all those that the user names are joined. It judges any other path itself."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    paths = [path for path in (os.environ.get("PIP_CERT"), bundle) if path]
    if os.path.isfile(authorities):
        paths.append(authorities)
    if paths and all(os.path.isfile(path) for path in paths):
        for path in set(paths):
            with open(path, "rb") as file:
                joined.write(file.read().replace(codecs.BOM_UTF8, b"") + b"\n")
        joined.flush()
        os.environ["PIP_CERT"] = os.environ["REQUESTS_CA_BUNDLE"] = joined.name


def main() -> None:
    folder, authorities, *arguments = sys.argv[1:]
    # The empty entry stands for the working folder, which is entered only so that relative paths in settings hold.
    sys.path[:] = filter(None, sys.path)
    os.chdir(folder)

    keep_only_variables([*SOURCE_OPTIONS, *SOURCE_FEATURES, "config-file"])
    settings: Dict[str, Any] = {"retries": 2}
    # Many a pip.conf has its index or trusted host under [install], which `pip download` would not read.
    settings.update(source_settings("install"))
    general = source_settings("global")
    settings.update({name: it for name, it in source_settings("download").items() if it != general.get(name)})

    keep_only_variables([])
    os.environ["PIP_CONFIG_FILE"] = os.devnull
    for name, value in settings.items():
        os.environ[variable(name)] = " ".join(value) if isinstance(value, list) else str(value)
    sys.argv[1:] = arguments
    with tempfile.NamedTemporaryFile() as joined:
        trust_also(authorities, joined)
        runpy.run_module("pip", run_name="__main__", alter_sys=True)


main()
