"""Everything that reads or writes the user's own repository and files."""
