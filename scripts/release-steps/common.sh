# shellcheck shell=bash disable=SC2034
# The names that a release's steps and its downloaders must agree on. macOS runs this in bash 3.2.

root=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
programs=(machineguard machineguard-reconciler)
# Rust's name for each platform of a release, then Go's, which images and krew use.
platforms=(
  "x86_64-unknown-linux-gnu linux amd64"
  "aarch64-unknown-linux-gnu linux arm64"
  "x86_64-apple-darwin darwin amd64"
  "aarch64-apple-darwin darwin arm64"
)

fail() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# workspace_field KEY
workspace_field() {
  sed -n "/^\[workspace\.package\]/,/^\[/s/^$1 = \"\(.*\)\".*/\1/p" "$root/Cargo.toml"
}

version=$(workspace_field version)
tag=v$version

# archive_name TARGET: the archive without `.tar.gz`, and the one folder in it.
archive_name() {
  echo "machineguard-$version-$1"
}

# Sets the addresses, from the variables that GitHub gives a workflow.
find_repository() {
  local lower
  repository_url=${GITHUB_SERVER_URL:?}/${GITHUB_REPOSITORY:?}
  # Registries refuse capitals.
  lower=$(tr '[:upper:]' '[:lower:]' <<<"$GITHUB_REPOSITORY")
  image=${REGISTRY:?}/$lower
  charts=$REGISTRY/${lower%/*}/charts
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}

# Sets `scratch` to a folder that goes when the script ends.
make_scratch() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}
