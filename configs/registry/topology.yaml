# Deletes old build tags from a registry, every night, within the registry's quota.
#
#   python3 mock_registry.py --port 8750 &
#   export REGISTRY=http://127.0.0.1:8750
#   spillway job run topology.yaml cleanup --dry-run
#   spillway job run topology.yaml cleanup

limits:
  registry: {count: 50, per: 1s}

jobs:
  cleanup:
    schedule: "0 3 * * *"
    timezone: Europe/Paris
    run_timeout: 3h
    env: {REGISTRY: "${REGISTRY}"}
    # Fixed for the whole run. If either fails or prints nothing, nothing is deleted.
    pins:
      cutoff: [date, -d, 30 days ago, +%s]
      keep: [python3, registry.py, deployed]
    list: [python3, registry.py, list]
    page: 100
    format: json
    match: {/kind: [build]}   # An allow-list: a kind that nobody thought of is left alone.
    serve: [python3, registry.py, delete]
    limit: registry
