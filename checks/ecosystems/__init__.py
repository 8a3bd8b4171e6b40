"""One module for each language and its tools."""

from .base import Ecosystem
from .cargo import Cargo
from .go import Go
from .node import Node
from .python import Python

# In the order in which a folder's commands are looked for.
ECOSYSTEMS: tuple[Ecosystem, ...] = (Node(), Python(), Go(), Cargo())
