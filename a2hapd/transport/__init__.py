"""Datagrams over ZeroMQ or plain UDP."""
