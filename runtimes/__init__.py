"""Ways to put a question to a model, behind one Protocol.

The engine calls `dispatch.py`. A new runtime is listed in `registry.py`, and a provider's errors are classified in
`errors.py`.
"""
