#!/bin/sh
# Installs the committed project without extras, from a wheel and from a git URL, and runs a maze with each.
set -eu
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

for source in wheel git; do
    "${PYTHON:-python3}" -m venv "$source"
    if [ "$source" = wheel ]; then
        wheel/bin/pip wheel --no-deps --wheel-dir dist "$project"
        wheel/bin/pip install dist/waycairn-*.whl
    else
        git/bin/pip install "git+file://$project"
    fi
    "$source/bin/waycairn-node" --version
    "$source/bin/waycairn" run example:contest --json
done

# An installed Waycairn builds for boards without a clone, and what it packs installs and runs.
python=$(wheel/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
wheel/bin/waycairn fleet build board --python "$python"
wheel/bin/pip install --force-reinstall --no-deps board/waycairn-*.whl
wheel/bin/waycairn run example:tiny --json
