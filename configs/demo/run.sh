#!/bin/sh
# Usage: run.sh FOLDER_OF_THE_PROGRAMS EMPTY_FOLDER
set -eu
PATH=$1:$PATH
cp "$(dirname "$0")/topology.yaml" "$(dirname "$0")/archive.sh" "$2"
cd "$2"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

mkdir files
for name in 00-huge 00-stalled $(seq -w 1 40); do seq 20000 | shuf > "files/$name.txt"; done
ls files/* > list.txt

show spillway check topology.yaml
show spillway publish topology.yaml files list.txt
# Exit code 3 means that it finished, and set something aside.
show spillway run topology.yaml --until-idle || [ $? = 3 ]
show actor-stats topology.yaml
show spillway dead list topology.yaml
spillway read topology.yaml checksums | sha256sum --check --quiet
printf '\nThe %s checksums are right. The files are in %s\n' \
  "$(spillway read topology.yaml checksums | wc -l)" "$2"
