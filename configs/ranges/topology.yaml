# Catches up on a long history in parallel: one event is split into ranges, which workers share.
# A range whose worker dies goes back to the front, so it leaves no tail to run alone at the end.
#
#   echo '{"first": 1, "last": 100000}' | spillway publish topology.yaml backfills
#   spillway run topology.yaml --until-idle

streams:
  backfills:
  # Asking twice does no range twice, and a range that has grown runs after its shorter self.
  ranges: {id: /name, key: /first}

routes:
  split:
    from: backfills
    exec:
      - jq
      - -c
      - |
        .last as $last | range(.first; $last + 1; 1000)
        | {first: ., last: ([. + 999, $last] | min)} | .name = "\(.first)-\(.last)"
    to: ranges
  fetch:
    from: ranges
    concurrency: 8
    exec: [./fetch.sh, "{{/first}}", "{{/last}}"]
    timeout: 5m
