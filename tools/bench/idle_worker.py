"""A Python serve worker that does nothing, and flushes each reply."""
import json
import sys

for line in sys.stdin:
    sys.stdout.write(json.dumps({"id": json.loads(line)["id"], "status": "done"}) + "\n")
    sys.stdout.flush()
