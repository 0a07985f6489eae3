"""Frames and streams, to and from the gateway."""
