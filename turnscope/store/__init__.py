"""ClickHouse: the only package with SQL."""
