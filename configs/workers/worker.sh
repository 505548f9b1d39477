#!/bin/sh
# A serve worker in shell, with jq: counts the words of each event.
while IFS= read -r request; do
  id=$(printf '%s' "$request" | jq -r .id)
  if text=$(printf '%s' "$request" | jq -er .data.text); then
    words=$(printf '%s' "$text" | wc -w)
    echo "{\"id\":\"$id\",\"status\":\"done\",\"emit\":[{\"words\":$words}]}"
  else
    echo "{\"id\":\"$id\",\"status\":\"rejected\",\"error\":\"the event has no text\"}"
  fi
done
