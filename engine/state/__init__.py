"""A run on the disk: its folder, its journal's entries and keys, and the receipt read from them."""
