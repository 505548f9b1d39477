# Delivers webhooks in order for each customer. A customer whose endpoint hangs or fails holds up
# only its own events. An `id` must be unique among all customers. A `body` is an object or an array,
# and as one argument it must be under 128 KiB; a larger one becomes a dead letter.
#
#   echo '{"id": 1, "customer": "acme", "url": "http://127.0.0.1:8080/hook", "body": {"paid": true}}' |
#     spillway publish topology.yaml hooks
#   spillway run topology.yaml

streams:
  hooks: {key: /customer, id: /id}

limits:
  polite: {count: 50, per: 1s, per_key: true}

routes:
  deliver:
    from: hooks
    concurrency: 32
    limit: polite
    # Without `-L --max-redirs 0`, curl would take a redirect for a success.
    exec: [curl, -fsS, -g, -L, --max-redirs, "0", --proto, "=http,https",
           -H, "Content-Type: application/json", --data-raw, "{{/body}}", --url, "{{/url}}"]
    timeout: 10s
    retry: {max_attempts: 12, max_age: 1d, max_backoff: 2h}
