"""A client for a job's server-sent events."""

import json
from collections import namedtuple

Event = namedtuple("Event", "id type data")
HEARTBEAT = Event(None, "heartbeat", None)


class Stream:
    """Iterates over events and heartbeats as they come."""

    def __init__(self, client, job, after=None):
        self.connection = client.connect()
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        self.connection.request("GET", f"/jobs/{job}/events", headers=headers)
        self.response = self.connection.getresponse()
        assert self.response.status == 200, self.response.read()
        assert self.response.headers["Content-Type"] == "text/event-stream"

    def __iter__(self):
        fields = {}
        while line := self.response.readline().decode():
            if line != "\n":
                name, _, value = line.rstrip("\n").partition(": ")
                fields[name] = value
            elif "data" in fields:
                yield Event(int(fields["id"]), fields["event"], json.loads(fields["data"]))
                fields = {}
            else:
                yield HEARTBEAT

    def until(self, condition):
        """The events up to the first that meets the condition."""
        seen = []
        for event in self:
            seen += [event] if event.id else []
            if condition(event):
                return seen
        raise AssertionError(f"the stream ended after {seen[-3:]}")

    def rest(self):
        return [event for event in self if event.id]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.response.close()
        self.connection.close()


def history(client, job, after=None):
    with Stream(client, job, after) as stream:
        return stream.rest()


def data(events, kind, **wanted):
    chosen = [event.data for event in events if event.type == kind]
    return [item for item in chosen if wanted.items() <= item.items()]


def states(events):
    return [item["state"] for item in data(events, "state")]
