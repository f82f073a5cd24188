#!/bin/sh
# Usage, in the project's root: licenses.sh DIR
# Copies into DIR the licences and notices of all that the binary holds on any system.
set -eu
out=${1:?name the directory to fill}

# copy FROM NAME
copy() {
  for file in "$1"/LICEN[CS]E* "$1"/[Ll]icen[cs]e* "$1"/COPYING* "$1"/NOTICE* "$1"/PATENTS*; do
    if [ -f "$file" ] && [ "${file%.go}" = "$file" ]; then
      mkdir -p "$out/$2"
      cat "$file" >"$out/$2/${file##*/}" # cp would keep it read-only
    fi
  done
}

# must_copy FROM NAME
must_copy() {
  copy "$1" "$2"
  set -- "$1" "$out/$2"/[LlC][IiO][CcP]*
  [ -f "$2" ] || { echo "no licence file in $1" >&2; exit 1; }
}

must_copy "$(go env GOROOT)" go
for library in mgmt-ui/static/third_party/*; do
  must_copy "$library" "ui/${library##*/}"
done

format='{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{$.ImportPath}} {{.Dir}}{{end}}{{end}}'
packages=$(for system in linux darwin windows; do
  for arch in amd64 arm64; do
    CGO_ENABLED=0 GOOS=$system GOARCH=$arch go list -pgo=off -deps -f "$format" ./cmd/warren || exit
  done
done)

echo "$packages" | sort -u | while read -r module _ package root; do
  must_copy "$root" "$module"
  # A package, or a directory above it, may have a licence of its own.
  while [ "$package" != "$module" ]; do
    copy "$root${package#"$module"}" "$package"
    package=${package%/*}
  done
done

{
  echo 'Warren is built with these Go modules, unchanged. "go mod download MODULE@VERSION" fetches the source of each.'
  echo
  echo "$packages" | awk '{ print $1 "@" $2 }' | sort -u
} >"$out/modules.txt"
