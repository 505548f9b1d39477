# Looks up each line of a file in a rate-limited API, and collects each answer exactly once.
#
#   python3 ../registry/mock_registry.py --port 8750 &
#   export API=http://127.0.0.1:8750
#   seq -f v%06g 0 99 | spillway publish topology.yaml names
#   spillway run topology.yaml --until-idle
#   spillway read topology.yaml answers > answers.jsonl

streams:
  names: {format: text}
  answers:

limits:
  api: {count: 50, per: 1s, concurrency: 8}

routes:
  look-up:
    from: names
    to: answers
    env: {API: "${API}"}
    exec: [./look-up.sh, "{{}}"]
    exit_codes: {rejected: [65], throttled: [75]}
    limit: api
    concurrency: 8
    timeout: 30s
