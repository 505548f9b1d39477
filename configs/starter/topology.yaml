# A first topology. Try it:
#
#   echo '{"name": "world"}' | spillway publish topology.yaml events
#   spillway run topology.yaml --until-idle
#   spillway read topology.yaml results
#   actor-stats topology.yaml

# http: 127.0.0.1:7340    # A dashboard, metrics, and publishing by POST.

streams:
  events: {format: json}
  results: {format: json}

routes:
  greet:
    from: events
    exec: [./worker.sh, "{{/name}}"]
    to: results
    timeout: 1m
    retry: {max_attempts: 5}
