# The same long-lived worker in three languages.
#
#   echo '{"text": "one two three"}' | spillway publish topology.yaml texts
#   spillway run topology.yaml --until-idle
#   spillway read topology.yaml counts

streams:
  texts:
  counts:

routes:
  python: {from: texts, to: counts, serve: [python3, worker.py], prefetch: 32}
  node: {from: texts, to: counts, serve: [node, worker.js], multiplex: 32, concurrency: 1}
  shell: {from: texts, to: counts, serve: [./worker.sh]}
