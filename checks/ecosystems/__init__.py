"""One module for each language and its tools."""

from gauntlet.checks.ecosystems.base import Ecosystem
from gauntlet.checks.ecosystems.cargo import Cargo
from gauntlet.checks.ecosystems.go import Go
from gauntlet.checks.ecosystems.node import Node
from gauntlet.checks.ecosystems.python import Python

# In the order in which a folder's commands are looked for.
ECOSYSTEMS: tuple[Ecosystem, ...] = (Node(), Python(), Go(), Cargo())
