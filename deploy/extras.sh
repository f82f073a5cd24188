#!/bin/sh
# Usage, in the project's root: extras.sh DIR
# Makes the files that a release has beside the binary.
set -eu
out=${1:?name the directory to fill}

rm -rf "$out/completions" "$out/licenses"
mkdir -p "$out/completions"
for shell in bash zsh fish; do
  go run -pgo=off ./cmd/warren completion $shell >"$out/completions/warren.$shell"
done
sh deploy/licenses.sh "$out/licenses"
