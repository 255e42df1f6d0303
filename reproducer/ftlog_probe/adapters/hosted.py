"""Stand-ins for what Colab, Kaggle and a notebook's page give a job: Drive, secrets, uploads and widgets."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from ftlog_probe.core import config, events, journal, stand_ins

PLACEHOLDER = "hf_ftlog_rehearsal_has_no_secrets_000"  # shaped as a token, since scripts check that
_OF_COLAB = ("drive", "userdata", "files", "auth", "output", "runtime", "errors", "patches", "data_table", "widgets")


def secret(name: str = "", *args: Any, **kwargs: Any) -> str:
    return os.environ.get(name) or PLACEHOLDER


def _mock(name: str, **values: Any) -> Any:
    from unittest import mock  # slow to import

    made = type(name, (Exception,), {}) if name.endswith(("Error", "Exception")) else mock.MagicMock(name=name)
    for key, value in values.items():
        setattr(made, key, value)
    return made


def _mount(mountpoint: str, *args: Any, **kwargs: Any) -> None:
    journal.skipped("service", "mounting Google Drive")
    for name in ("MyDrive", "My Drive") if config.get().is_protected else ():
        with suppress(OSError):  # a write there then fails, and gives no verdict
            os.makedirs(os.path.join(mountpoint, name), exist_ok=True)


class _Uploads(Mapping[str, bytes]):
    """The files that --map has put into the working folder. One that is asked for by name may also lie there itself."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        journal.skipped("service", "uploading files to Colab")
        here = [path for path in config.get().mapped if os.path.isfile(path)]
        self._names = [os.path.basename(path) for path in here if os.path.samefile(os.path.dirname(path), ".")]

    def __getitem__(self, name: str) -> bytes:
        if not os.path.isfile(name):
            journal.give_up(f"The job waits for the upload of {name}. --map {name}=FILE gives it one.")
        with open(name, "rb") as file:
            return file.read()

    def __contains__(self, name: object) -> bool:
        return os.path.isfile(str(name))

    def __iter__(self) -> Iterator[str]:
        if not self._names:
            journal.give_up("The job waits for an upload. --map NAME=FILE gives it the file, under that name.")
        return iter(self._names)

    def __len__(self) -> int:
        return len([*iter(self)])


def _of_colab(module: str, name: str) -> Any:
    journal.emit(events.Hosted("Colab"))
    if module == "google.colab" and name in _OF_COLAB:
        return import_module(f"{module}.{name}")
    known = {"drive.mount": _mount, "userdata.get": secret, "files.upload": _Uploads}
    return known.get(f"{module.rpartition('.')[2]}.{name}") or _mock(name)


def _of_kaggle(module: str, name: str) -> Any:
    journal.emit(events.Hosted("Kaggle"))
    if name == "UserSecretsClient":
        return lambda: _mock(name, get_secret=lambda label: secret(label))
    return _mock(name)


def _of_kagglehub(module: str, name: str) -> Any:
    def download(handle: str, *args: Any, **kwargs: Any) -> str:
        """Where Kaggle would have it, so that --map can put it there."""
        folder = f"/kaggle/input/{handle.partition('/')[2] or handle}"
        if not os.path.exists(folder):
            journal.give_up(f"The job downloads {handle} from Kaggle. --map {folder}=FOLDER gives it a copy.")
        return folder

    journal.skipped("service", "Kaggle's own services")
    return download if name.endswith("_download") else _mock(name)


def _of_widgets(module: str, name: str) -> Any:
    def widget(*args: Any, **values: Any) -> Any:
        """It keeps the value that it starts with."""
        first = next(iter(values.get("options") or ()), 0 if name.startswith(("Int", "Float", "Check")) else "")
        return _mock(name, **{"value": first} | values)

    journal.skipped("service", "the notebook's widgets")
    if name == "widgets":
        return import_module(f"{module}.{name}")
    return widget if name[0].isupper() else _mock(name)


def install() -> None:
    stand_ins.serve("google.colab", stand_ins.with_members(_of_colab))
    stand_ins.serve("kaggle_secrets", stand_ins.with_members(_of_kaggle))
    stand_ins.serve("kagglehub", stand_ins.with_members(_of_kagglehub))
    stand_ins.serve("ipywidgets", stand_ins.with_members(_of_widgets), hides_installed=False)
