"""A serve worker in Python: counts the words of each event."""
import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    try:
        reply = {"status": "done", "emit": [{"words": len(request["data"]["text"].split())}]}
    except KeyError:
        reply = {"status": "rejected", "error": "the event has no text"}
    except Exception as error:
        reply = {"status": "failed", "error": repr(error)}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
