"""The endpoints in virtual time."""
