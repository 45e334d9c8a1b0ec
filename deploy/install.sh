#!/bin/sh
# install.sh FOLDER: the light install, as a new virtual environment that may be read-only from then on.
set -eu
prefix=${1:?Name a new folder, as in: deploy/install.sh /opt/recbole-poi}
if [ -e "$prefix" ]; then
    echo "$prefix is there already. Move it away, or name another folder." >&2
    exit 2
fi
project=$(dirname "$0")/..
umask 022 # another account runs it

python3 -m venv "$prefix"
"$prefix/bin/pip" install --quiet --no-cache-dir --no-compile -r "$project/deploy/requirements.txt"
"$prefix/bin/pip" install --quiet --no-cache-dir --no-compile --no-deps "$project"
# The libraries' own test suites would take about 130 MB with their bytecode.
find "$prefix/lib" -type d -name tests -prune -exec rm -r {} +
"$prefix/bin/python" -m compileall -q "$prefix/lib"
"$prefix/bin/recbole-poi" compile
