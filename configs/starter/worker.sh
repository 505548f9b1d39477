#!/bin/sh
# Runs once for each event. Exit 0 means done; anything else is retried, and then a dead letter.
# Each line on stdout is an event for the `to` stream, and stderr goes to the log.
set -eu
echo "Hello, $1 (event $SPILLWAY_EVENT, attempt $SPILLWAY_ATTEMPT)" >&2
echo "{\"greeted\": \"$SPILLWAY_EVENT\"}"
