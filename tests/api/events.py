"""A client for a job's server-sent events."""

import json
from collections import namedtuple
from collections.abc import Callable, Iterator
from typing import Any, Self

from harness import Client

Event = namedtuple("Event", "id type data")
HEARTBEAT = Event(None, "heartbeat", None)


class Stream:
    """Iterates over events and heartbeats as they come."""

    def __init__(self, client: Client, job: str, after: int | None = None):
        self.connection = client.connect()
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        self.connection.request("GET", f"/jobs/{job}/events", headers=headers)
        self.response = self.connection.getresponse()
        assert self.response.status == 200, self.response.read()
        assert self.response.headers["Content-Type"] == "text/event-stream"

    def __iter__(self) -> Iterator[Event]:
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

    def until(self, condition: Callable[[Event], Any]) -> list[Event]:
        """The events up to the first that meets the condition."""
        seen = []
        for event in self:
            seen += [event] if event.id else []
            if condition(event):
                return seen
        raise AssertionError(f"the stream ended after {seen[-3:]}")

    def rest(self) -> list[Event]:
        return [event for event in self if event.id]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.response.close()
        self.connection.close()


def history(client: Client, job: str, after: int | None = None) -> list[Event]:
    with Stream(client, job, after) as stream:
        return stream.rest()


def data(events: list[Event], kind: str, **wanted: Any) -> list[Any]:
    chosen = [event.data for event in events if event.type == kind]
    return [item for item in chosen if wanted.items() <= item.items()]


def states(events: list[Event]) -> list[str]:
    return [item["state"] for item in data(events, "state")]
