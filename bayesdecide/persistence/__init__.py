"""Model files. docs/file-format.md has the layout."""
