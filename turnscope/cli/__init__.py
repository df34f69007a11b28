"""The turnscope command."""
