"""Nothing is sent to the Hugging Face Hub. A call that the library would refuse at once is still refused."""

import os
import sys
from typing import Any

from ftlog_probe.adapters.hosted import PLACEHOLDER
from ftlog_probe.core import config, downloads, journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import arguments_of, replace, wrap
from ftlog_probe.core.config import PRETEND
from ftlog_probe.core.frames import is_users

adapter = Adapter("huggingface_hub", oldest="0.22", newest="2.9")
_USER, _COMMIT = "rehearsal", "0" * 40
_CHANGES = (
    *("create_", "upload_", "preupload_", "delete_", "permanently_", "update_", "add_", "move_", "copy_", "duplicate_"),
    *("super_squash_", "merge_", "comment_", "batch_bucket_", "sync_", "run_job", "run_uv_job"),
    *("pause_", "restart_", "resume_", "request_", "set_", "cancel_"),
)


def pretend_to_upload(original: Any, *args: Any, **kwargs: Any) -> Any:
    from concurrent.futures import Future

    from huggingface_hub import constants, hf_api, utils

    given = arguments_of(original, *args, **kwargs)
    repo = given.get("repo_id") or _USER
    utils.validate_repo_id(repo)
    journal.skipped("service", "uploads to the Hugging Face Hub")
    url = f"{constants.ENDPOINT}/{repo if '/' in repo else f'{_USER}/{repo}'}"
    if original.__name__ == "create_repo":
        return hf_api.RepoUrl(url)
    commit = hf_api.CommitInfo(
        commit_url=f"{url}/commit/{_COMMIT}", commit_message="", commit_description="", oid=_COMMIT
    )
    if not given.get("run_as_future"):
        return commit
    future: Future[Any] = Future()
    future.set_result(commit)
    return future


def _log_in(original: Any, *args: Any, **kwargs: Any) -> None:
    journal.skipped("service", "logging in to the Hugging Face Hub")
    token = arguments_of(original, *args, **kwargs).get("token")
    if token and token != PLACEHOLDER:
        os.environ["HF_TOKEN"] = str(token)  # a gated config still downloads


def _whoami(original: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
    journal.skipped("service", "logging in to the Hugging Face Hub")
    token = {"displayName": _USER, "role": "write"}
    return {"type": "user", "name": _USER, "fullname": _USER, "email": "", "orgs": [], "auth": {"accessToken": token}}


def _repo_exists(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Scripts ask before they create one."""
    if config.get().download or not is_users(sys._getframe(2).f_code.co_filename):
        return original(*args, **kwargs)
    return False


@adapter.patch("huggingface_hub.hf_api", PRETEND)
def _api(module: Any) -> None:
    patches: dict[str, Any] = {name: pretend_to_upload for name in vars(module.HfApi) if name.startswith(_CHANGES)}
    for name, patch in (patches | {"whoami": _whoami, "repo_exists": _repo_exists}).items():
        wrap(module.HfApi, name)(patch)
        if hasattr(module, name):  # the functions of the package are methods of one instance
            replace(module, **{name: getattr(module.api, name)})


@adapter.patch("huggingface_hub._snapshot_download", PRETEND)
def _snapshots(module: Any) -> None:
    """A model's snapshot comes without its weights, which the miniature does not need and the gateway would refuse."""

    @wrap(module, "hf_hub_download")
    def fetch(original: Any, repo_id: str, filename: str, **kwargs: Any) -> Any:
        if kwargs.get("repo_type") == "dataset" or kwargs.get("dry_run") or downloads.is_config_or_tokenizer(filename):
            return original(repo_id, filename=filename, **kwargs)
        return ""


@adapter.patch("huggingface_hub._login", PRETEND)
def _login(module: Any) -> None:
    for name in ("login", "notebook_login", "interpreter_login", "logout"):
        wrap(module, name)(_log_in)


@adapter.patch("huggingface_hub.utils._headers", PRETEND)
def _send_no_placeholder(module: Any) -> None:
    """The Hub refuses a wrong token even for a public file."""

    @wrap(module, "get_token_to_send")
    def _(original: Any, token: Any) -> Any:
        chosen = original(None if token == PLACEHOLDER else token)
        return None if chosen == PLACEHOLDER else chosen


@adapter.patch("huggingface_hub.repocard", PRETEND)
def _cards(module: Any) -> None:
    wrap(module.RepoCard, "validate")(lambda original, *args, **kwargs: None)  # the Hub does the validating
