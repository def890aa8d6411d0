"""Class tables, and mappings from one list of classes to another."""
