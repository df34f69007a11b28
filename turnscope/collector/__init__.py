"""OTLP in: transports, decoding, dialects, the redaction pipeline and assembly."""
