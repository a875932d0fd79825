"""Models behind an HTTP API: where a vendor is, how a request is sent to it, and how its reply is read."""
