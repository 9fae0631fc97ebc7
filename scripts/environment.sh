# Sourced. `use_environment FOLDER EXTRAS` installs the checkout into a virtual environment, once.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

use_environment() {
    local folder="$root/$1"
    if ! cmp -s "$root/pyproject.toml" "$folder/installed.toml"; then
        echo "Installing into $folder ..." >&2
        python3 -m venv "$folder"
        "$folder/bin/pip" install --quiet --disable-pip-version-check --editable "$root$2"
        cp "$root/pyproject.toml" "$folder/installed.toml"
    fi
    export PATH="$folder/bin:$PATH"
}
