#!/bin/sh
# Copies the libraries that package.json pins into static/third_party. Run it after `npm ci`.
set -eu
cd "$(dirname "$0")"
from=node_modules to=static/third_party

for library in preact htm uplot; do cp "$from/$library/LICENSE" "$to/$library/"; done
# Source maps are not served, and a bare import would need an import map, which the CSP forbids.
sed '/sourceMappingURL/d' $from/preact/dist/preact.mjs >$to/preact/preact.js
sed '/sourceMappingURL/d; s|from"preact"|from"./preact.js"|' $from/preact/hooks/dist/hooks.mjs >$to/preact/hooks.js
cp $from/htm/dist/htm.mjs $to/htm/htm.js
cp $from/uplot/dist/uPlot.esm.js $to/uplot/uplot.js
cp $from/uplot/dist/uPlot.min.css $to/uplot/uplot.css
