"""The answers that come from the index of releases. Each expected release was read from its wheel."""

import json
import os
import subprocess
import sys

import pytest

from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.releases.catalog import catalog, indexed
from ftlog.diagnosis.releases.facts import FOLDER, spelled, unspelled
from ftlog.diagnosis.releases.pins import pins_for
from ftlog.diagnosis.releases.successors import REIMPORTED, RENAMED, renamed_export, renamed_member, renames
from ftlog.diagnosis.rules.library import built_in
from ftlog.run.keys import RELEASED
from ftlog.run.settings import Origin, Settings
from ftlog.sources.installed import installed_in, interpreter_of
from ftlog.sources.log.transcript import read_transcript
from support import CORPUS, ftlog_command, report_of

SITE = "/opt/env/lib/python3.11/site-packages"


def crash(error, *frames, **versions):
    """Each frame is `path: code`, and one with no folder is the user's."""
    lines = [f"{name}=={version}" for name, version in versions.items()] + ["Traceback (most recent call last):"]
    for path, _, code in (frame.partition(": ") for frame in frames):
        lines += [f'  File "{SITE if "/" in path else "/job"}/{path}", line 9, in step', f"    {code}"]
    return "\n".join([*lines, error, ""])


def cannot_import(name, module, path="train.py", **versions):
    error = f"ImportError: cannot import name '{name}' from '{module}' ({SITE}/{module}/__init__.py)"
    return crash(error, f"{path}: from {module} import {name}", **versions)


def rejects(callee, keyword):
    return f"TypeError: {callee}() got an unexpected keyword argument '{keyword}'"


SHARDS = ("split_torch_state_dict_into_shards", "huggingface_hub", "accelerate/accelerator.py")
NO_QWEN3 = "ValueError: The checkpoint you are trying to load has model type `qwen3` but Transformers does not recognize this architecture."


@pytest.mark.parametrize(
    ("log", "says", "requirements"),
    [
        (cannot_import(*SHARDS), "accelerate imports huggingface_hub.split_torch", ["huggingface-hub>=0.21,<1"]),
        (cannot_import("shard_checkpoint", "transformers.modeling_utils", "awq/base.py"), "transformers 4.47 (Dec 2024) removed", ["transformers<4.47"]),
        (cannot_import("GRPOConfig", "trl"), "your code imports trl.GRPOConfig, which came with trl 0.14", ["trl>=0.14,<1"]),
        (NO_QWEN3, "qwen3, which came with transformers 4.51", ["transformers>=4.51,<5"]),
        (crash(rejects("LoraConfig.__init__", "eva_config"), "peft/config.py: return config_cls(**kwargs)"), "came with peft 0.14", ["peft>=0.14"]),
        (crash(rejects("DPOTrainer.compute_loss", "num_items_in_batch"), "transformers/trainer.py: self.compute_loss("), "since transformers 4.46", ["trl>=0.12,<1"]),
        (crash("TypeError: DPOTrainer.log() takes 2 positional arguments but 3 were given", "transformers/trainer.py: self.log(logs, start_time)"), "start_time", ["trl>=0.13,<1"]),
        # The name came back years later, for something else.
        (crash("AttributeError: 'DynamicCache' object has no attribute 'get_max_length'", "transformers_modules/acme.py: cache.get_max_length()"), "the model's own code reads", ["transformers>=4.36,<4.49"]),
        (crash("ImportError: tokenizers>=0.19,<0.20 is required for a normal functioning of this module, but found tokenizers==0.21.0."), "", ["tokenizers>=0.19,<0.20"]),
        (crash("ImportError: pyarrow requires NumPy 2.0 or newer, found 1.26.4", "pyarrow/__init__.py: import lib"), "pyarrow asks for numpy 2.0", ["numpy>=2.0.2"]),
        ("ModuleNotFoundError: No module named 'sklearn'", "", ["scikit-learn"]),
    ],
)  # fmt: skip
def test_without_versions_the_fix_is_a_bound(log, says, requirements):
    cause = report_of(log).cause
    assert says in cause.summary
    assert cause.fixes[0].to_dict()["requirements"] == requirements


def test_the_pip_line_is_quoted():
    assert report_of(NO_QWEN3).cause.fixes[0].code == 'pip install "transformers>=4.51,<5"'


def test_with_versions_either_library_can_move_to_a_release_that_was_read():
    cause = report_of(cannot_import(*SHARDS, accelerate="0.34.2", huggingface_hub="0.20.3")).cause
    assert "accelerate 0.34.2 imports" in cause.summary and "0.20.3 is installed" in cause.summary
    assert [fix.requirements for fix in cause.fixes] == [("huggingface-hub==0.21.4",), ("accelerate==0.31.0",)]


def test_what_the_new_release_requires_moves_with_it():
    log = crash(NO_QWEN3, transformers="4.44.2", tokenizers="0.19.1", huggingface_hub="0.24.7", peft="0.12.0")
    names = [pin.partition("==")[0] for pin in report_of(log).cause.fixes[0].requirements]
    assert (names[0], sorted(names[1:])) == ("transformers", ["huggingface-hub", "tokenizers"])


def test_a_release_that_lacks_what_the_script_passes_is_avoided(tmp_path):
    log = cannot_import("top_k_top_p_filtering", "transformers", "trl/core.py", trl="0.7.4", transformers="4.49.0")
    (tmp_path / "train.py").write_text("from trl import SFTTrainer\nSFTTrainer(model, dataset_text_field='text')\n")
    assert report_of(log, script=tmp_path / "train.py").cause.fixes[0].requirements == ("trl==0.11.4",)


def test_a_library_from_before_numpy_2_is_upgraded_unless_the_fault_is_torchs():
    frame, versions = "datasets/formatting.py: np.array(x, copy=False)", {"datasets": "2.19.0", "numpy": "2.2.6"}
    copying = crash("ValueError: Unable to avoid copy while creating an array as requested.", frame, **versions)
    assert [fix.requirements for fix in report_of(copying).cause.fixes] == [("datasets==2.21.0",), ("numpy==1.26.4",)]
    in_torch = crash("RuntimeError: Numpy is not available", frame, **versions)
    assert report_of(in_torch).cause.fixes[0].requirements == ("numpy==1.26.4",)


def test_a_broken_bound_explains_an_error_that_no_rule_knows():
    frames = ("datasets/builder.py: files = fs.glob(pattern)", "fsspec/spec.py: raise LookupError(pattern)")
    cause = report_of(crash("LookupError: odd", *frames, datasets="2.18.0", fsspec="2025.3.2")).cause
    assert (cause.confidence, cause.fixes[0].requirements) == ("medium", ("fsspec==2024.2.0",))
    assert (
        report_of(crash("LookupError: odd", *frames, datasets="2.18.0", fsspec="2024.2.0")).cause.class_id == "unknown"
    )


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (cannot_import("AdamW", "transformers"), "from torch.optim import AdamW"),
        (cannot_import("load_metric", "datasets"), "from evaluate import load as load_metric"),
        (cannot_import("CPOTrainer", "trl", trl="1.0.0"), "from trl.experimental.cpo import CPOTrainer"),
        (
            crash("ModuleNotFoundError: No module named 'transformers.deepspeed'", "train.py: from transformers.deepspeed import HfDeepSpeedConfig"),
            "from transformers.integrations import HfDeepSpeedConfig",
        ),
        (
            crash("ImportError: cannot import name 'set_seed' from 'trl'", "train.py: from trl import SFTTrainer, set_seed"),
            "from trl import SFTTrainer\nfrom transformers import set_seed",
        ),
    ],
)  # fmt: skip
def test_the_users_own_import_is_rewritten(log, code):
    assert report_of(log).cause.fixes[0].code == code


def test_a_release_that_is_newer_than_the_index_is_called_so():
    cause = report_of(cannot_import("Trainer", "transformers", transformers="9.1.0")).cause
    assert "transformers 9.1.0 is newer than ftlog's index" in cause.notes[0]


@pytest.mark.parametrize(
    "log",
    [
        cannot_import("Trainer", "transformers"),
        cannot_import("Trainner", "transformers"),
        cannot_import("check_peft_version", "transformers.utils", "transformers/integrations/peft.py"),
        "AttributeError: 'LlamaModel' object has no attribute 'prepare_inputs_for_generation'",
        "ModuleNotFoundError: No module named 'my_helpers'",
        "ModuleNotFoundError: No module named 'apex'",
    ],
)
def test_nothing_is_installed_for_what_no_release_explains(log):
    assert not any(fix.requirements for fix in report_of(log).cause.fixes)


def test_only_a_true_renaming_is_taken_from_a_deprecation_message():
    assert renames(catalog("transformers"), "TrainingArguments")["evaluation_strategy"] == "eval_strategy"
    assert "chars_per_token" not in renames(catalog("trl"), "SFTConfig")


def test_the_successors_that_are_kept_by_hand_exist():
    for line in REIMPORTED.values():
        _, module, _, name, *_ = line.split()
        assert catalog(module).offering(module, name), line
    for owner, pairs in RENAMED.items():
        library = catalog({"PPOConfig": "trl", "Accelerator": "accelerate"}.get(owner, "transformers"))
        callee = f"{owner}.{'from_pretrained' if owner == 'PreTrainedModel' else '__init__'}"
        assert all(library.with_keyword(callee, old) for old in pairs), owner


@pytest.mark.parametrize("mask", [0b1, 0b110, 0b10011, 0b11111])
def test_a_span_reads_back(mask):
    assert unspelled(spelled(mask, 5), 5) == mask


def test_the_index_is_small_and_its_libraries_are_asked_for():
    assert sum(path.stat().st_size for path in FOLDER.glob("*.json")) < 8e6
    assert {*indexed()} <= {*RELEASED}


def test_other_failures_never_load_the_index():
    code = "import sys, ftlog; ftlog.analyze(sys.argv[1]); sys.exit('ftlog.diagnosis.releases' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, CORPUS / "index/token-id/run.log"]).returncode == 0


@pytest.fixture
def packages(tmp_path):
    """An environment in which accelerate imports what its huggingface_hub lacks."""
    folder = tmp_path / "site-packages"
    for name, version, code in [
        ("accelerate", "0.34.2", f"from huggingface_hub import {SHARDS[0]}\n"),
        ("huggingface_hub", "0.20.3", ""),
    ]:
        (folder / name).mkdir(parents=True)
        (folder / name / "__init__.py").write_text(code)
        (folder / f"{name}-{version}.dist-info").mkdir()
        (folder / f"{name}-{version}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    return folder


@pytest.mark.parametrize("wrapper", [[], ["env"]], ids=["its interpreter", "the folders in its traceback"])
def test_run_finds_the_jobs_own_versions(wrapper, packages, tmp_path):
    (tmp_path / "train.py").write_text("import accelerate\n")
    path = os.pathsep.join([str(packages), os.environ.get("PYTHONPATH", "")]).strip(os.pathsep)
    command = ["run", "--format", "json", "--output", tmp_path / "report.json", "--", *wrapper, sys.executable]
    ftlog_command(*command, tmp_path / "train.py", env=os.environ | {"PYTHONPATH": path})
    cause = json.loads((tmp_path / "report.json").read_text())["findings"][0]
    assert cause["summary"].startswith("accelerate 0.34.2 imports") and "0.20.3 is installed" in cause["summary"]


def test_a_package_outside_the_index_keeps_the_release_that_it_requires(packages):
    (packages / "framework-1.dist-info").mkdir()
    (packages / "framework-1.dist-info/METADATA").write_text("Name: framework\nRequires-Dist: huggingface-hub<0.21\n")
    transcript = read_transcript([cannot_import(*SHARDS).encode()], "run.log", built_in().scanner)
    cause = diagnose([transcript], built_in(), given=installed_in([str(packages)])).cause
    assert cause.fixes[0].requirements == ("accelerate==0.31.0",)


def test_a_launchers_interpreter_is_the_one_in_its_first_line(tmp_path):
    for name, first in {"torchrun": f"#!{sys.executable}", "job.sh": "#!/bin/sh"}.items():
        (tmp_path / name).write_text(f"{first}\n")
        (tmp_path / name).chmod(0o755)
    assert [interpreter_of([str(tmp_path / name)]) for name in ("torchrun", "job.sh")] == [sys.executable, None]


def test_folders_are_read_without_running_anything(packages):
    assert installed_in([str(packages)]).section("environment") == {"accelerate": "0.34.2", "huggingface_hub": "0.20.3"}


@pytest.mark.parametrize(
    ("library", "owner", "old", "new"),
    [
        ("datasets", "load_dataset", "use_auth_token", "token"),
        ("datasets", "load_dataset", "ignore_verifications", None),
        ("datasets", "Dataset.push_to_hub", "branch", "revision"),
        ("datasets", "Dataset.save_to_disk", "fs", None),
        ("transformers", "AutoModelForCausalLM.from_pretrained", "use_auth_token", "token"),
        ("transformers", "Seq2SeqTrainer.train", "model_path", "resume_from_checkpoint"),
        ("transformers", "Trainer", "model_path", None),
        ("transformers", "GPTQConfig", "disable_exllama", None),
        ("trl", "SFTConfig", "max_seq_length", "max_length"),
        ("trl", "SFTConfig", "no_cuda", "use_cpu"),
        ("trl", "DPOConfig", "padding_value", None),
    ],
)
def test_a_keyword_is_renamed_only_where_its_value_stays(library, owner, old, new):
    assert renames(catalog(library), owner).get(old) == new


def test_members_and_exports_are_renamed():
    transformers = catalog("transformers")
    assert renamed_member(transformers, "Seq2SeqTrainer", "tokenizer") == "processing_class"
    assert renamed_member(transformers, "PreTrainedTokenizerBase", "as_target_tokenizer") == ""
    assert renamed_export(transformers, "ViTFeatureExtractor") == "ViTImageProcessor"
    assert renamed_export(transformers, "AutoModelWithLMHead") == ""
    assert renamed_export(catalog("peft"), "prepare_model_for_int8_training") == "prepare_model_for_kbit_training"
    assert renamed_export(catalog("datasets"), "load_metric") == ""


def test_a_name_that_getattr_serves_is_dated_by_when_it_stopped():
    error = "AttributeError: RobertaTokenizer has no attribute additional_special_tokens_ids"
    cause = report_of(crash(error, "train.py: tok.additional_special_tokens_ids", transformers="5.1.0")).cause
    assert "transformers 5.0 " in cause.summary and "extra_special_tokens_ids" in cause.fixes[0].summary
    transformers = catalog("transformers")
    assert transformers.offering("transformers", "BertTokenizerFast") == transformers.everywhere


@pytest.mark.parametrize(
    "error",
    [
        "ValueError: BuilderConfig JsonConfig(name='default') doesn't have a '{}' key.",
        rejects("JsonConfig.__init__", "{}"),
    ],
)
def test_a_lost_keyword_is_named_where_something_below_fails_on_it(error):
    def cause(keyword):
        frames = (
            "train.py: rows = load_dataset(",
            "datasets/load.py: build()",
            "datasets/builder.py: Config(**keywords)",
        )
        log = crash(error.format(keyword), *frames, datasets="4.0.0")
        return report_of(log.replace('load.py", line 9, in step', 'load.py", line 9, in load_dataset')).cause

    lost = cause("use_auth_token")
    assert "load_dataset(use_auth_token=), which datasets 3.0" in lost.summary
    assert lost.fixes[0].summary == "Write token in place of use_auth_token."
    assert "removed" not in cause("colour").summary


def test_the_successor_comes_before_the_downgrade():
    cause = report_of(crash(rejects("__init__", "logging_dir"), "train.py: accelerator = Accelerator(")).cause
    assert "accelerate 0.20" in cause.summary and "project_dir" in cause.fixes[0].summary
    assert cause.fixes[1].requirements == ("accelerate<0.20",)


def test_a_new_import_says_what_differs():
    assert "eps=1e-6 and weight_decay=0.0" in report_of(cannot_import("AdamW", "transformers")).cause.fixes[0].summary
    fix = report_of(cannot_import("ViTFeatureExtractor", "transformers")).cause.fixes[0]
    assert fix.code == "from transformers import ViTImageProcessor as ViTFeatureExtractor"


def pinned(**bounds):
    now = "transformers=5.27.1 trl=1.21.0 peft=0.22.0 accelerate=1.16.0 datasets=5.2.0 huggingface_hub=2.8.0 tokenizers=0.23.3 torch=2.13.0"
    settings = Settings()
    for name, version in (each.split("=") for each in now.split()):
        settings.put(f"environment.{name}", version, Origin("seen", "the test"))
    pins = pins_for(settings, {name: catalog(name).within(each) for name, each in bounds.items()})
    return dict(pin.split("==") for pin in pins)


def test_a_pin_takes_along_what_must_fit_it():
    pins = pinned(trl="<0.12")
    assert (pins["trl"], pins["transformers"], pins["tokenizers"]) == ("0.11.4", "4.45.2", "0.20.3")
    assert pins["huggingface-hub"].startswith("0.") and "torch" not in pins
    assert pinned(transformers="<5")["transformers"] == "4.57.6"


@pytest.mark.parametrize("bounds", [{"transformers": "<4.51", "trl": ">=1"}, {"trl": "<0.1"}, {"trl": ">=1"}, {"diffusers": "<1"}])  # fmt: skip
def test_there_is_no_pin_where_none_fits_or_none_is_needed(bounds):
    assert pinned(**bounds) == {}
