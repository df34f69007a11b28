"""Keys and roles, the audit log, holds, erasure and the retention report."""
