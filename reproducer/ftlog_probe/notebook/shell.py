"""IPython with no page: code is named by its cell, an error ends the run, and what only draws is left out."""

import builtins
import getpass
import os
import sys
import warnings
from functools import partial
from types import SimpleNamespace
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

from ftlog_probe.adapters.hosted import secret
from ftlog_probe.core import imports, journal
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.frames import is_users
from ftlog_probe.elsewhere.questions import answer_to
from ftlog_probe.notebook import commands

_WITHOUT_EFFECT = (
    "matplotlib",
    "pylab",
    "config",
    "autoreload",
    "aimport",
    "tensorboard",
    "ftlog",
    "gui",
    "pdb",
    "debug",
)
_INSTALLERS = ("pip", "conda", "mamba", "micromamba", "uv")
_NOT_LOADED = ("autoreload", "tensorboard", "ftlog")


class LeavesCell(BaseException):
    """The rest of the cell waits for a person, or for a new kernel."""


class _Compiler(CachingCompiler):  # type: ignore[misc]
    place = ""

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        """A cell's second run is the body of its magic, whose own source is no longer needed."""
        return self.place


class Shell(InteractiveShell):  # type: ignore[misc]
    error: BaseException | None = None
    kernel = SimpleNamespace(do_shutdown=answer(None))  # notebooks restart it after their installs
    _first_line = 0  # of a cell magic's body

    @classmethod
    def start(cls) -> "Shell":
        os.environ["MPLBACKEND"] = "Agg"
        commands.prepare()
        settings = Config(HistoryManager={"enabled": False}, InteractiveShell={"cache_size": 0})
        shell: Shell = cls.instance(config=settings, compiler_class=_Compiler, ipython_dir=journal.path_of("ipython"))
        magics = shell.magics_manager.magics
        magics["line"] |= dict.fromkeys(_WITHOUT_EFFECT, answer(None))
        magics["line"] |= {name: partial(shell._run_program, name) for name in _INSTALLERS}
        magics["line"] |= dict.fromkeys(("load_ext", "reload_ext"), shell._load_extension)
        magics["cell"] |= dict.fromkeys(("bash", "sh", "shell"), shell._run_script)
        _answer_for_the_person()
        warnings.filterwarnings("ignore", "To exit: use")
        imports.after("tqdm.notebook", _draw_bars_as_text)
        return shell

    def run_numbered(self, source: str, place: str) -> BaseException | None:
        self.compile.place, self.error, self._first_line = place, None, 0
        result = self.run_cell(source, store_history=True)
        own: BaseException | None = result.error_before_exec or result.error_in_exec
        return self.error or own

    def transform_cell(self, raw_cell: str) -> str:
        """IPython drops the blank lines at a cell's top, and a magic's body begins below them."""
        blank = raw_cell.count("\n", 0, len(raw_cell) - len(raw_cell.lstrip()))
        above, self._first_line = self._first_line + blank, blank + 1
        return "\n" * above + str(super().transform_cell(raw_cell))

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        """All errors come here, also those within %%capture and %run, after which IPython would go on."""
        self.error = self.error or (exc_tuple or sys.exc_info())[1]

    def showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
        self.showtraceback()

    showindentationerror = showsyntaxerror

    def system(self, cmd: str) -> None:
        self.user_ns["_exit_code"] = commands.run(self.var_expand(cmd, depth=1))[0]

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        lines = commands.run(self.var_expand(cmd, depth=depth + 1), is_shown=False)[1]
        return SList(lines) if split else "\n".join(lines)

    def ask_exit(self) -> None:
        """As `exit()` restarts a kernel, the cells after it are meant to run."""

    def _find_with_lazy_load(self, /, type_: str, magic_name: str) -> Any:
        """A magic may come of an extension that is not installed here."""
        if found := super()._find_with_lazy_load(type_, magic_name):
            return found
        if type_ == "line" and magic_name.startswith("%"):
            raise UsageError(f"%{magic_name} works only as the first line of a cell")
        journal.skipped("service", f"the magic {'%' if type_ == 'line' else '%%'}{magic_name}")
        return lambda *args: None

    def _load_extension(self, name: str) -> None:
        try:
            if name.strip() not in _NOT_LOADED:
                self.extension_manager.load_extension(name.strip())
        except ModuleNotFoundError:
            journal.skipped("service", f"the extension {name.strip()}")

    def _run_program(self, name: str, line: str) -> None:
        commands.run(f"{name} {line}")

    def _run_script(self, line: str, cell: str) -> None:
        """Unlike `!`, this stops a notebook when it fails."""
        status = commands.run(f"set -- {line.partition('-s')[2]}\n{cell}" if "-s" in line.split() else cell)[0]
        if status and "--no-raise-error" not in line:
            self.error = SystemExit(status)


def _draw_bars_as_text(module: Any) -> None:
    replace(module, tqdm=module.std_tqdm, tqdm_notebook=module.std_tqdm, trange=sys.modules["tqdm.std"].trange)


def _answer_for_the_person() -> None:
    def ask(prompt: object = "") -> str:
        if (given := answer_to(str(prompt))) is None:
            raise LeavesCell("asks for input")
        return given

    kernel = os.getpid()
    replace(builtins, input=ask)
    replace(getpass, getpass=lambda *args, **kwargs: secret())

    @wrap(os, "kill")
    def _(original: Any, pid: int, signal: int) -> None:
        if pid == kernel == os.getpid() and signal == 9:
            raise LeavesCell("restarts the kernel")
        original(pid, signal)

    @wrap(os, "_exit")
    def _(original: Any, status: int) -> None:
        if os.getpid() == kernel and is_users(sys._getframe(2).f_code.co_filename):
            raise LeavesCell("restarts the kernel")
        original(status)
