"""The radio access network model: loss, capacity and delay."""
