#!/bin/sh
# Prints the API's answer, and turns its status into an exit code.
set -eu
reply=$(curl -sS -w '%{http_code}' --url "$API/tags/$(printf %s "$1" | jq -sRr @uri)")
status=${reply#"${reply%???}"}
case $status in
  200) printf %s "${reply%???}" | jq -c . ;;
  429) exit 75 ;;
  404) echo "the API does not know $1" >&2; exit 65 ;;
  *) echo "the API answered $status" >&2; exit 1 ;;
esac
