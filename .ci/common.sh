# shellcheck shell=bash
# What the scripts beside this one share. They run in the checkout's root, and keep their files in $scratch.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step() { printf '\n== %s (at %s s)\n' "$1" "$SECONDS"; }

# Make and enter the virtual environment $1, with the Python $2 or else the usual one.
new_venv() {
  "${2:-python3}" -m venv "$scratch/$1"
  # shellcheck disable=SC1090
  . "$scratch/$1/bin/activate"
}

apt_install() {
  local as_root=()
  [ "$EUID" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# Build a wheel with the platform tag $1 for CPython 3.14, and install it in the folder $2 with the further packages.
# $scratch/cross.ini describes the target machine, and $scratch/build-details.json its Python (PEP 739).
cross_install() {
  local tag=$1 folder=$2
  shift 2
  unset PYTHONDONTWRITEBYTECODE # Without its bytecode, an emulated Python starts very slowly.
  new_venv build
  pip install -q wheel
  pip wheel -q --no-deps --wheel-dir "$scratch/dist" . \
    -Csetup-args=--cross-file="$scratch/cross.ini" -Csetup-args=-Dpython.build_config="$scratch/build-details.json"
  wheel tags --remove --python-tag cp314 --abi-tag cp314 --platform-tag "$tag" "$scratch"/dist/*.whl
  pip install -q --python-version 3.14 --platform "$tag" --platform "${tag/2_28/2_17}" --only-binary :all: \
    --no-compile --target "$folder" "$scratch"/dist/*.whl pytest pytest-xdist "$@"
}
