"""What Gauntlet stores and what models answer, as typed records."""
