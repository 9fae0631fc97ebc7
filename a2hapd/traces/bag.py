"""Reads ROS 2 bags: every number in a topic's messages is a column, named `/topic.field.field`."""

import dataclasses
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from a2hapd.errors import UserError
from a2hapd.traces.table import MAX_ROWS, Column, Table

MAX_ARRAY_LENGTH = 16  # longer ones are images, scans and covariances

Getter = Callable[[Any, int], float]  # from a message, and the time in ns at which the bag received it


def open_bag(path: Path) -> Table:
    fields: list[tuple[str, str, Getter]] = []
    with _reader(path) as bag:
        for topic, about in bag.topics.items():
            with closing(bag.messages(about.connections)) as messages:
                first = next(messages, None)
            if first and first[0].msgtype in bag.typestore.types:
                message = bag.deserialize(first[2], first[0].msgtype)
                fields += [(topic, name, getter) for name, getter in _fields(message)]

    def read(wanted: Sequence[int]) -> list[Column]:
        columns = [(fields[i][0], fields[i][2], array("d")) for i in wanted]
        with _reader(path) as bag:
            connections = [c for c in bag.connections if any(c.topic == topic for topic, *_ in columns)]
            if sum(connection.msgcount for connection in connections) > MAX_ROWS:
                raise UserError(f"more than {MAX_ROWS:,} messages; split the bag")
            for connection, received_ns, data in bag.messages(connections):
                message = bag.deserialize(data, connection.msgtype)
                for topic, getter, values in columns:
                    if topic == connection.topic:
                        values.append(getter(message, received_ns))
        return [np.array(values) for *_, values in columns]

    return Table([f"{topic}.{name}" for topic, name, _ in fields], read)


def _reader(path: Path) -> AnyReader:
    return AnyReader([path], default_typestore=get_typestore(Stores.LATEST))


def _fields(message: Any) -> Iterator[tuple[str, Getter]]:
    stamped = hasattr(message, "header") and _stamp_s(message, 0) > 0
    yield "time_s", _stamp_s if stamped else _received_s
    yield "received_s", _received_s
    for path in _paths(message):
        yield ".".join(map(str, path)), partial(_value, path)


def _paths(value: Any) -> Iterator[tuple[str | int, ...]]:
    if isinstance(value, int | float):
        yield ()
    elif isinstance(value, np.ndarray) and len(value) <= MAX_ARRAY_LENGTH:
        yield from ((i,) for i in range(len(value)))
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if field.name != "header":
                yield from ((field.name, *rest) for rest in _paths(getattr(value, field.name)))


def _value(path: tuple[str | int, ...], message: Any, _received_ns: int) -> float:
    return float(reduce(lambda at, key: at[key] if isinstance(key, int) else getattr(at, key), path, message))


def _stamp_s(message: Any, _received_ns: int) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


def _received_s(_message: Any, received_ns: int) -> float:
    return received_ns / 1e9
