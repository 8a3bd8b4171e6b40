"""Ways to put a question to a model, behind one Protocol."""
