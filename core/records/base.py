"""The base of everything that Gauntlet stores."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A frozen value. The names and order of its fields are stored, and hashed into journal keys, so they must stay."""

    model_config = ConfigDict(frozen=True, defer_build=True)
