#!/bin/sh
# Stands in for fetching records $1 to $2. The rename makes it safe to run twice.
set -eu
mkdir -p fetched
seq -- "$1" "$2" > "fetched/.$1.partial"
mv "fetched/.$1.partial" "fetched/$1"
