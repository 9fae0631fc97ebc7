"""Datagrams over ZeroMQ or plain UDP."""

from a2hapd.transport.address import is_loopback
from a2hapd.transport.interface import Transport
from a2hapd.transport.opening import open_transport

__all__ = ["Transport", "is_loopback", "open_transport"]
