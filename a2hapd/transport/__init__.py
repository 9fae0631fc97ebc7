"""Datagrams over ZeroMQ."""
