"""What people read: the live view, the last screen, and the safe printing of outside text."""
