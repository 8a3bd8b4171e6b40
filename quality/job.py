"""What a quality run was asked to do. It is stored with the run, so a resume does the same rounds."""

from gauntlet.core.records.base import Record
from gauntlet.core.records.evidence import Waiver
from gauntlet.quality.definitions import Round


class QualityJob(Record):
    rounds: list[Round]
    first_number: int = 1
    log_folder: str | None = None
    earlier_waivers: list[Waiver] = []
    """The waivers of the run whose branch this one continues."""
