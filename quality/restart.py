"""The command that starts quality rounds again at the round that stopped a run."""

import contextlib
import json
from pathlib import Path

from gauntlet.core.config import load_settings
from gauntlet.core.files import write_atomically
from gauntlet.core.status import GauntletError
from gauntlet.core.text import command_line
from gauntlet.engine.flags import flags_between, option_words
from gauntlet.engine.options import Options, choose_settings
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import SESSION
from gauntlet.quality.ledger import QualityJob
from gauntlet.quality.request import project_layers


def start_from_command(run: Run, number: int) -> str:
    """The command that tries that round again, with every choice that the run and its resumes were given.

    Its paths are absolute, since `gauntlet status` shows it in any folder. The --allow flags of the sandbox are left
    out, since they are remembered for the repository.
    """
    replay = run.journal.all(SESSION)[-1].replay
    log_folder = QualityJob.model_validate(run.start.job).log_folder
    words = option_words("--project-dir", run.store.checkout.project)
    words += _settings_words(run)
    if replay:
        words += option_words("--replay", replay)
    if log_folder:
        words += option_words("--log-dir", log_folder)
    if run.start.allow_red:
        words.append("--allow-red")
    for note in run.situation.notes:
        # Notes add up line by line, so the command itself stays on one line.
        words += option_words("--note", *note.splitlines())
    return command_line("gauntlet", "quality", *words, "--start-from", str(number))


def _settings_words(run: Run) -> list[str]:
    """The run's --config and flags, if they are seen to give its settings again. Otherwise a file that holds them."""
    sittings = run.journal.all(SESSION)
    configs = [Path(sitting.config) for sitting in sittings if sitting.config]
    with contextlib.suppress(GauntletError):  # A file may have been removed or broken since the run began.
        words = _as_typed(run, configs[-1] if configs else None)
        if words is not None:
            return words
    saved = run.folder.path / "settings.json"
    write_atomically(saved, json.dumps(sittings[-1].chosen, indent=2))
    return option_words("--config", saved)


def _as_typed(run: Run, config: Path | None) -> list[str] | None:
    # The plugin's profile and the remembered grants are in the run's settings, but were not chosen for it.
    chosen = load_settings(run.journal.all(SESSION)[-1].chosen)
    wanted = run.settings.model_copy(update={"profile": chosen.profile, "sandbox": chosen.sandbox})
    layers = project_layers(run.store.checkout)
    from_files, _ = choose_settings(Options(config=config), *layers)
    words, settings = flags_between(from_files, wanted, "quality")
    from_command, _ = choose_settings(Options(config=config, settings=settings), *layers)
    if from_command != wanted:
        return None
    return [*option_words("--config", config), *words] if config else words
