"""A command's input, output and exit code arrive whole, and nothing that it starts outlives it."""

import asyncio
import os
import subprocess
import sys

import psutil
import pytest

from gauntlet.core.processes import process

from support.platforms import DAEMON, PYTHON, assert_all_end, eventually, program, python


def run(command, cwd, **options):
    return asyncio.run(process.run(command, cwd=cwd, **{"env": os.environ, "timeout": 60, **options}))


def test_both_streams_and_the_exit_code_come_back(tmp_path):
    done = run(python("import os; os.write(1, 'café\\r\\n'.encode()); os.write(2, b'\\xff'); os._exit(7)"), tmp_path)
    assert done.output == "café\n\ufffd"
    assert done.exit_code == 7


def test_a_string_goes_to_the_shell(tmp_path):
    done = run("echo one&& exit 3", tmp_path)
    assert done.output == "one\n"
    assert done.exit_code == 3


def test_arguments_and_a_large_input_arrive_unchanged(tmp_path):
    arguments = ["", "two words", '"$HOME" %PATH% \\', "line\nbreak", "é"]
    script = "import sys; print(sys.argv[1:], len(sys.stdin.buffer.read()))"
    assert run(python(script, *arguments), tmp_path, stdin=b"x" * 5_000_000).output == f"{arguments} 5000000\n"


def test_input_that_is_never_read_does_not_block(tmp_path):
    assert run(python("pass"), tmp_path, stdin=b"x" * 5_000_000).exit_code == 0


def test_a_missing_program_is_127_and_is_not_looked_for_in_the_project(tmp_path):
    program(tmp_path / "planted", "echo ran")
    done = run(["planted"], tmp_path)
    assert done.output == "planted: command not found\n"
    assert done.exit_code == 127


@pytest.mark.parametrize("argument", ["nul\0byte", "x" * 3_000_000], ids=["nul", "long"])
def test_a_command_that_cannot_start_is_a_result(tmp_path, argument):
    done = run(python("pass", argument), tmp_path)
    assert done.exit_code == 126
    assert done.output.startswith("Cannot run")


def test_lines_are_whole_and_apart_from_stderr(tmp_path):
    lines = []
    script = "import sys; print('a' * 3_000_000); print('oops', file=sys.stderr); print(); print('é', end='')"
    done = run(python(script), tmp_path, on_line=lines.append)
    assert lines == ["a" * 3_000_000, "", "é"]
    assert done.output == "oops\n"


def test_long_output_keeps_both_ends(tmp_path):
    done = run(python("print('start' + '.' * 100_000 + 'end', end='')"), tmp_path, max_output=20)
    assert done.output == "start.....\n[... 99,988 bytes left out ...]\n.......end"


@pytest.mark.slow
@pytest.mark.parametrize("on_line", [None, len])
def test_a_gigabyte_with_no_line_break_takes_little_memory(tmp_path, on_line):
    async def flood():
        script = "import os\nfor _ in range(1000): os.write(1, b'x' * 1_000_000)"
        task = asyncio.create_task(process.run(python(script), cwd=tmp_path, env={}, timeout=120, on_line=on_line))
        sizes = [psutil.Process().memory_info().rss]
        while not task.done():
            await asyncio.wait([task], timeout=0.02)
            sizes.append(psutil.Process().memory_info().rss)
        return task.result(), max(sizes) - sizes[0]

    done, growth = asyncio.run(flood())
    assert done.exit_code == 0
    assert len(done.output) < 201_000
    assert growth < 100_000_000


def test_a_daemon_ends_with_its_command(tmp_path):
    assert run(python(DAEMON, tmp_path / "up", 0), tmp_path).exit_code == 0
    assert_all_end(tmp_path / "up")


def test_a_timeout_keeps_the_output_so_far(tmp_path):
    mark = tmp_path / "mark"
    done = run(f'echo begun&& "{PYTHON}" -c "import time; time.sleep(99)" "{mark}"', tmp_path, timeout=0.8)
    assert done.output == "begun\n"
    assert done.exit_code is None
    assert_all_end(mark)


@pytest.mark.parametrize("cancellations", [1, 2])
def test_cancelling_ends_the_tree(tmp_path, cancellations):
    mark = tmp_path / "up"

    async def cancel():
        task = asyncio.create_task(process.run(python(DAEMON, mark, 99), cwd=tmp_path, env={}, timeout=60))
        assert await asyncio.to_thread(eventually, mark.exists)
        for _ in range(cancellations):
            task.cancel()
            await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.to_thread(assert_all_end, mark)

    asyncio.run(cancel())


def test_an_exception_from_on_line_ends_the_tree_and_propagates(tmp_path):
    mark = tmp_path / "up"
    with pytest.raises(ValueError, match="stop here"):
        run(python(DAEMON + "print('stop here', flush=True); time.sleep(99)", mark, 0), tmp_path, on_line=int)
    assert_all_end(mark)


def test_killing_gauntlet_ends_the_tree(tmp_path):
    mark = tmp_path / "up"
    script = (
        "import asyncio, pathlib, sys; from gauntlet.core.processes import process; "
        "asyncio.run(process.run(sys.argv[1:], cwd=pathlib.Path.cwd(), env={}, timeout=99))"
    )
    with subprocess.Popen([sys.executable, "-c", script, *python(DAEMON, mark, 99)], cwd=tmp_path) as gauntlet:
        assert eventually(mark.exists)
        gauntlet.kill()
    assert_all_end(mark)


if sys.platform == "linux":

    def test_killing_the_supervisor_ends_its_command(tmp_path):
        mark = tmp_path / "mark"
        run(python("import os, time; os.kill(os.getppid(), 9); os.closerange(0, 3); time.sleep(30)", mark), tmp_path)
        assert_all_end(mark)


def test_no_file_descriptor_leaks(tmp_path):
    me = psutil.Process()
    count_open = me.num_handles if os.name == "nt" else me.num_fds
    run(python("pass"), tmp_path)
    before = count_open()
    for command in (python("pass"), ["missing-program"], python("pass", "\0")) * 4:
        run(command, tmp_path)
    assert count_open() <= before
