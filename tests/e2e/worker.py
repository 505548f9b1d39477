"""The one worker of the end-to-end tests. Each event says how it should misbehave.

Run as `worker.py exec` or `worker.py serve`. An event is a JSON object:
  n      a name, for the trace
  do     what to do; see `act`
  times  misbehave only on this many starts, and then succeed
Each start and end is a line in trace.jsonl, in the working folder.
"""
import json
import os
import signal
import sys
import threading
import time

TRACE = os.open("trace.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
PRINTING = threading.Lock()


def trace(what, request):
    line = {"what": what, "n": request["data"].get("n"), "event": request["event"],
            "key": request["key"], "attempt": request["attempt"], "pid": os.getpid(),
            "route": os.environ["SPILLWAY_ROUTE"], "time": time.monotonic(),
            "node": os.environ.get("NODE")}
    os.write(TRACE, (json.dumps(line) + "\n").encode())


def say(text):
    with PRINTING:
        sys.stdout.write(text + "\n")
        sys.stdout.flush()


def has_had_enough(data):
    if "times" not in data:
        return False
    with open(f"starts-{data['n']}", "a") as starts:
        starts.write("x")
        return starts.tell() > data["times"]


def trickle():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            with open("grandchildren", "a") as pids:
                print(os.getpid(), file=pids)
            time.sleep(600)
        os._exit(0)
    while True:
        say("still going")
        time.sleep(0.02)


def act(request, request_id=None):
    data = request["data"]
    do = "ok" if has_had_enough(data) else data.get("do", "ok")
    trace("start", request)
    time.sleep(data.get("seconds", 0))
    if os.path.exists("down") or do == "fail":
        print(f"no luck with {data.get('n')}", file=sys.stderr)
        return {"status": "failed", "error": "503 from upstream"}
    if do in ("rejected", "snoozed", "throttled"):
        return {"status": do, "after": data.get("after"), "error": do}
    if do == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if do == "hang":
        time.sleep(600)
    if do == "trickle":
        trickle()
    while do == "wait" and not os.path.exists("go"):
        time.sleep(0.005)
    for _ in range(data.get("heartbeats", 0)):
        say(json.dumps({"id": request_id, "status": "alive"}))
        time.sleep(0.1)
    for line in data.get("say", []):
        say(line.replace("ID", str(request_id)))
    trace("end", request)
    return {"status": "done", "emit": data.get("emit", []) + ["x" * 2**20] * data.get("mebibytes", 0)}


def run_exec():
    code = 0
    for line in sys.stdin:
        reply = act({"data": json.loads(line), "event": os.environ["SPILLWAY_EVENT"],
                     "key": os.environ["SPILLWAY_KEY"],
                     "attempt": int(os.environ["SPILLWAY_ATTEMPT"])})
        for output in reply.get("emit", []):
            say(json.dumps(output))
        code = code or {"done": 0, "failed": 1, "rejected": 65, "throttled": 75}[reply["status"]]
    sys.exit(code)


def answer(request):
    if "events" not in request:
        reply = act(request, request["id"])
    elif "--each" in sys.argv:
        reply = {"events": [{"event": event["event"], **act(event)} for event in request["events"]]}
    else:
        replies = [act(event) for event in request["events"]]
        reply = next((r for r in replies if r["status"] != "done"), {"status": "done"})
    say(json.dumps({"id": request["id"], **reply}))


def run_serve():
    for line in sys.stdin:
        if "--threads" in sys.argv:
            threading.Thread(target=answer, args=(json.loads(line),)).start()
        else:
            answer(json.loads(line))


{"exec": run_exec, "serve": run_serve}[sys.argv[1]]()
