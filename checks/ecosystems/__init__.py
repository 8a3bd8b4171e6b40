"""One module for each language and its tools."""

from .base import Ecosystem
from .python import Python

# In the order in which a folder's commands are looked for.
ECOSYSTEMS: tuple[Ecosystem, ...] = (Python(),)
