"""The host: its threads and its memory."""
