"""Models reached through a vendor's SDK, with Gauntlet's own tool loop."""
