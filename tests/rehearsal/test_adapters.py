"""The adapters' contract with the installed releases, and what becomes of a patch that does not fit."""

import ast
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import ftlog_probe
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from support import ftlog_command

# Imports the module of every patch that is due, and fails if one of them was not applied exactly once.
RESOLVE = """
import importlib, importlib.util, os, sys
from ftlog_probe.adapters import ADAPTERS
from ftlog_probe.core import adapter, config, releases

def counted(patch, function):
    return lambda module: (function(module), applied.append(patch))

def due():
    for each in (each for each in adapter.loaded if importlib.util.find_spec(each.package)):
        for patch in (patch for patch in each.patches if config.mode() in patch.modes):
            importlib.import_module(each.package)
            if patch.is_for(releases.installed(each.package)):
                importlib.import_module(patch.module)
                yield patch

def check():
    patches = list(due())
    assert patches
    missed = [(patch.module, patch.modes) for patch in patches if sum(each is patch for each in applied) != 1]
    assert not missed, missed

applied = []
for module in ADAPTERS.values():
    importlib.import_module(module)
for patch in (patch for each in adapter.loaded for patch in each.patches):
    patch.function = counted(patch, patch.function)
check()
for size in ("miniature", "full") if config.get().size is None else ():
    if not (child := os.fork()):
        config.use({"size": size})
        adapter.activate(config.mode())
        check()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0, size
"""
MODES = {
    "record": Config(record=True),
    "stall": Config(stall=True),
    "miniature": Config(),
    "full size": Config(size="full"),
    "fork server": Config(size=None),
}
# What differs most between releases: quantizing, flash attention, fp16, and evaluation.
QLORA = """
import peft, torch, transformers as hf
bits = hf.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_compute_dtype=torch.float16)
model = hf.AutoModelForCausalLM.from_pretrained(
    "base", torch_dtype=torch.float16, quantization_config=bits, device_map="auto", attn_implementation="flash_attention_2"
)
model = peft.get_peft_model(peft.prepare_model_for_kbit_training(model), peft.LoraConfig(task_type="CAUSAL_LM"))
rows = [{"input_ids": [5] * 64, "labels": [5] * 64}] * 4
arguments = hf.TrainingArguments("out", per_device_train_batch_size=2, fp16=True, report_to="none")
trainer = hf.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows)
trainer.train()
trainer.evaluate()
trainer.save_model()
"""
# An adapter for a library that has none, and is quick to import.
ADAPTED = """
from ftlog_probe.core import adapter, calls, config
import packaging
series = ".".join(packaging.__version__.split(".")[:2])
own = adapter.Adapter("packaging", {releases})
own.patch({module!r}, config.PRETEND, {optional!r})(lambda module: calls.replace(module, {name}=None))
own.schedule()
import packaging.tags
"""


@pytest.mark.contract
@pytest.mark.parametrize("mode", MODES)
def test_every_patch_resolves(tmp_path, mode):
    journal = ProbeFolder(tmp_path)
    environment = os.environ | journal.configure(MODES[mode]) | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", RESOLVE], env=environment, capture_output=True, text=True)
    assert [each for each in journal.read() if isinstance(each, events.GaveUp | events.Fault)] == []
    assert done.returncode == 0, done.stderr
    unapplied = [each.what for each in journal.of(events.Skipped) if each.feature == "patch"]
    assert [what for what in unapplied if not what.startswith("a test of ftlog on")] == []


@pytest.mark.contract
def test_a_quantized_job_is_rehearsed_with_a_memory_figure(tmp_path):
    sizes = {"hidden_size": 4096, "intermediate_size": 8192, "num_hidden_layers": 2, "vocab_size": 2048}
    (tmp_path / "base").mkdir()
    (tmp_path / "base/config.json").write_text(
        json.dumps({"model_type": "llama", "architectures": ["LlamaForCausalLM"], **sizes})
    )
    (tmp_path / "train.py").write_text(QLORA)
    options = ("--format", "json", "--gpu", "A100")
    status, out, errors = ftlog_command("rehearse", *options, "--", sys.executable, "train.py", cwd=tmp_path)
    assert status == 0, out + errors
    report = json.loads(out)
    assert report["memory"], report["not_exercised"]
    # Two float32 tables, and the layers at 4.5 bits a weight. In float16 the layers alone would take 640 MiB.
    weights = 2 * 2048 * 4096 * 4 + 2 * (4 * 4096 + 3 * 8192) * 4096 * 4.5 / 8
    # One matrix at a time is unpacked. Older bitsandbytes also widens it, and autocast narrows that again.
    unpacked = 8192 * 4096 * 2
    assert unpacked < report["memory"]["peak_allocated_bytes"] - weights < 4 * unpacked + (32 << 20)


def adapted(module="packaging.tags", name="Tag", optional="", releases="series, series"):
    return ADAPTED.format(module=module, name=name, optional=optional, releases=releases)


def test_a_patch_that_fits_is_not_mentioned(probed):
    run = probed(adapted() + "assert packaging.tags.Tag is None")
    assert (run.status, run.journal.of(events.Skipped)) == (0, [])


@pytest.mark.parametrize(
    ("change", "says"),
    [({"module": "packaging.moved"}, "there is no module packaging.moved"), ({"name": "Gone"}, "has no Gone")],
)
def test_a_patch_that_does_not_fit_ends_the_rehearsal_unless_it_is_optional(probed, change, says):
    required = probed(adapted(**change)).result
    assert (required.status, required.findings) == ("inconclusive", ())
    assert "ftlog cannot adapt packaging" in required.doubts[0] and says in required.doubts[0]
    optional = probed(adapted(**change, optional="reading tags"))
    assert optional.status == 0
    assert any(what.startswith("reading tags, on packaging") for what in optional.result.skipped)


@pytest.mark.parametrize(("releases", "nearest"), [("'1.0', '2.5'", "2.5"), ("'900.0', '901.0'", "900.0")])
def test_outside_its_range_an_adapter_says_which_release_would_work(probed, releases, nearest):
    advice = f"so packaging {nearest} would work"
    assert advice in probed(adapted(releases=releases, name="Gone")).result.doubts[0]
    fitting = probed(adapted(releases=releases))
    assert fitting.status == 0 and any(advice in what for what in fitting.result.skipped)


def test_a_projects_own_datasets_module_is_left_alone(probed, tmp_path):
    (tmp_path / "datasets.py").write_text("ROWS = 3")
    run = probed("import datasets; print(datasets.ROWS)")
    assert (run.status, run.out, run.journal.of(events.Skipped)) == (0, "3\n", [])


def test_a_project_under_ml_packages_sees_the_gpu(probed, tmp_path):
    (tmp_path / "ml-packages").mkdir()
    (tmp_path / "ml-packages/job.py").write_text("import torch; print(torch.cuda.is_available())")
    assert probed("import sys; sys.path.append('ml-packages'); import job").out == "True\n"


def test_a_missing_file_is_a_finding_whatever_its_name(probed):
    result = probed("open('capex_reports.jsonl')").result
    assert (result.status, len(result.findings)) == ("failed", 1)
    assert probed("import apex").result.status == "inconclusive"


def test_a_fault_in_the_probe_is_not_blamed_on_the_job(probed):
    script = """
        from ftlog_probe.core import config
        from ftlog_probe.device import gpus
        config.get = object
        gpus.gpu_count()
    """
    result = probed(script).result
    assert (result.status, result.findings) == ("inconclusive", ())
    assert "ftlog's own code" in result.doubts[0]


def root_of(node):
    """`module` for `module.Trainer.train`, `vars(module)[name]` and `getattr(module, name)`."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("vars", "getattr"):
        return root_of(node.args[0])
    return root_of(node.value) if isinstance(node, ast.Attribute | ast.Subscript) else getattr(node, "id", None)


def assignments_to_libraries(source):
    """The lines that set an attribute of something imported from outside the probe, or handed to a patch."""
    nodes, foreign = list(ast.walk(ast.parse(source))), {"module", "torch", "model_class"}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom) and "ftlog_probe" not in ast.unparse(node):
            foreign |= {(each.asname or each.name).partition(".")[0] for each in node.names}
        elif isinstance(node, ast.FunctionDef) and any(".patch(" in ast.unparse(each) for each in node.decorator_list):
            foreign.add(node.args.args[0].arg)
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Attribute) and root_of(node.value) in foreign:
            foreign |= {target.id for target in node.targets if isinstance(target, ast.Name)}
    for node in nodes:
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        if is_stored and (isinstance(node, ast.Attribute) or ast.unparse(node).startswith("vars(")):
            owner = node
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "setattr":
            owner = node.args[0]
        else:
            continue
        if root_of(owner) in foreign:
            yield node.lineno


def test_adapters_change_a_library_only_through_calls():
    """A plain assignment would succeed, and do nothing, in a release that has renamed its target."""
    sample = """
        from peft import utils
        base = module.Trainer
        base.train = utils.load = None
        setattr(module.Trainer, name, None)
        vars(module)["train"] = None
        trainer.args = module.REGISTRY["own"] = None
    """
    assert sorted(assignments_to_libraries(textwrap.dedent(sample))) == [4, 4, 5, 6]
    files = (Path(ftlog_probe.__file__).parent / "adapters").rglob("*.py")
    assert [f"{file}:{line}" for file in files for line in assignments_to_libraries(file.read_text())] == []
