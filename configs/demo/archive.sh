#!/bin/sh
# Compresses one file into archive/, and prints its checksum.
set -eu
case $1 in
  *stalled*)
    # Like a download that never quite stops, so that no idle timeout would catch it.
    trap '' TERM
    while echo "still receiving $1" >&2; do sleep 0.5; done ;;
  *huge*)
    # As the kernel would, when memory runs out.
    kill -KILL $$ ;;
esac
mkdir -p archive
gzip -c -- "$1" > "archive/$(basename "$1").gz"
sha256sum -- "$1"
