"""Sizes on the wire, for those who need them without the cryptography."""

MAX_DATAGRAM_BYTES = 1200  # fits every path's MTU; anything longer is dropped undecoded
OVERHEAD_BYTES = 22  # what sealing adds to a payload: a 6-byte counter and a 16-byte tag
MAX_PAYLOAD_BYTES = MAX_DATAGRAM_BYTES - OVERHEAD_BYTES
