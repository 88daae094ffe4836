# Sourced by the other scripts. `prepare EXTRAS` moves to the project's root, installs the project
# with those extras into .venv unless that is already done, and puts .venv first on PATH.
prepare() {
    cd "$(dirname "$0")/.."
    if [ ! -x .venv/bin/pip ]; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
            echo "unboxed needs python3 to be CPython 3.11 or later" >&2
            exit 1
        }
        python3 -m venv .venv
    fi
    install_into .venv "${1:-}"
}

# `install_into FOLDER EXTRAS` does the last two steps for any environment.
install_into() {
    PATH="$PWD/$1/bin:$PATH"
    installed="$1/installed-${2:-core}.toml"
    if ! cmp -s pyproject.toml "$installed"; then
        echo "Installing unboxed${2:+[$2]} into $1" >&2
        python -m pip install --quiet --disable-pip-version-check --editable ".${2:+[$2]}"
        cp pyproject.toml "$installed"
    fi
}

run_tests() {
    exec python -m pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal "$@"
}
