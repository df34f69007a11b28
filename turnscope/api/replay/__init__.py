"""A recorded run, served again: its model and its tools. It needs no store and opens no connection."""
