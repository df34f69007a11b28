"""Value in, redacted value out. Knows nothing of spans or storage."""
