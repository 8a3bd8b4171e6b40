"""One class for each role: what it is asked, and what it must answer."""
