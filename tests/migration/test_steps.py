"""Each kind of stale call, from the old text to the new."""

import ast
import sys
from pathlib import Path

import pytest
from transformers import BertTokenizer

from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.files import used_texts
from ftlog_repro.patch.migration.updates import Update

IMPORTS = """
import transformers
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments
from datasets import load_dataset
from accelerate import Accelerator
from trl import SFTTrainer, SFTConfig, DPOTrainer, DPOConfig
"""


def text_of(migration, name="train.py"):
    return migration.project.texts[name]


def differences(migration):
    return " ".join(step.update.differs for step in migration.steps)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("TrainingArguments('o', evaluation_strategy=when)", "TrainingArguments('o', eval_strategy=when)"),
        ("transformers.Seq2SeqTrainingArguments(no_cuda=True)", "transformers.Seq2SeqTrainingArguments(use_cpu=True)"),
        ("SFTConfig(warmup_ratio=0.1, bf16=True)", "SFTConfig(warmup_steps=0.1, bf16=True)"),
        ("TrainingArguments(warmup_ratio=0.1, warmup_steps=5)", "TrainingArguments(warmup_steps=5)"),
        ("TrainingArguments(warmup_ratio=0.1, warmup_steps=0)", "TrainingArguments(warmup_steps=0.1)"),
        ("TrainingArguments(warmup_ratio=a.r, warmup_steps=a.s)", "TrainingArguments(warmup_steps=a.s or a.r)"),
        ("TrainingArguments(group_by_length=False, seed=1)", "TrainingArguments(seed=1)"),
        ("TrainingArguments(group_by_length=x)", "TrainingArguments(train_sampling_strategy='group_by_length' if x else 'random')"),
        ("TrainingArguments(adafactor=True, optim='sgd')", "TrainingArguments(optim='adafactor')"),
        ("TrainingArguments(split_batches=True, dispatch_batches=x)", "TrainingArguments(accelerator_config={'split_batches': True, 'dispatch_batches': x})"),
        ("TrainingArguments(optim='adamw_hf', report_to=None)", "TrainingArguments(optim='adamw_torch', report_to='none')"),
        ("Accelerator(even_batches=x)", "Accelerator(dataloader_config=DataLoaderConfiguration(even_batches=x))"),
        ("load_dataset('a', use_auth_token=t, ignore_verifications=True)", "load_dataset('a', token=t, verification_mode='no_checks')"),
        ("AutoTokenizer.from_pretrained('a', use_auth_token=t)", "AutoTokenizer.from_pretrained('a', token=t)"),
        ("model.push_to_hub('a', use_temp_dir=False, use_auth_token=t)", "model.push_to_hub('a', token=t)"),
        ("AutoModelForCausalLM.from_pretrained('a', load_in_4bit=True, bnb_4bit_quant_type='nf4')", "AutoModelForCausalLM.from_pretrained('a', quantization_config=BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type='nf4'))"),
        ("AutoModelForCausalLM.from_pretrained('a', load_in_8bit=a, load_in_4bit=b)", "AutoModelForCausalLM.from_pretrained('a', quantization_config=BitsAndBytesConfig(load_in_8bit=a, load_in_4bit=b) if a or b else None)"),
        ("AutoModelForCausalLM.from_pretrained('a', load_in_4bit=True, quantization_config=QConfig())", "AutoModelForCausalLM.from_pretrained('a', quantization_config=QConfig())"),
        ("AutoModelForCausalLM.from_pretrained('a', load_in_8bit=x, quantization_config=q)", "AutoModelForCausalLM.from_pretrained('a', quantization_config=q or (BitsAndBytesConfig(load_in_8bit=True) if x else None))"),
        ("AutoModelForCausalLM.from_pretrained('a', use_auth_token=t)", "AutoModelForCausalLM.from_pretrained('a', token=t, dtype='float32')"),
        ("d = dict(evaluation_strategy='no'); d['no_cuda'] = x; TrainingArguments(**d)", "d = dict(eval_strategy='no'); d['use_cpu'] = x; TrainingArguments(**d)"),
        ("def make(**more):\n    return TrainingArguments(**more)\nmake(no_cuda=x)", "def make(**more):\n    return TrainingArguments(**more)\nmake(use_cpu=x)"),
        ("class Own(Trainer):\n    def f(self):\n        return self.tokenizer\nOwn(tokenizer=t)", "class Own(Trainer):\n    def f(self):\n        return self.processing_class\nOwn(processing_class=t)"),
        ("t = Trainer(); t.tokenizer.save_pretrained('o')", "t = Trainer(); t.processing_class.save_pretrained('o')"),
        ("a = TrainingArguments(); a.evaluation_strategy = x", "a = TrainingArguments(); a.eval_strategy = x"),
        ("self.tok.batch_encode_plus(batch_text_or_text_pairs=x)", "self.tok(text=list(x))"),
        ("tok.batch_encode_plus([a, b]); tok.batch_encode_plus(df.text.values)", "tok([a, b]); tok(list(df.text.values))"),
        ("a = Accelerator(); n = 8 if a.use_fp16 else 1", "a = Accelerator(); n = 8 if a.mixed_precision != 'no' else 1"),
        ("AutoModelForCausalLM.from_pretrained('a', load_in_8bit=True if a or b else None)", "AutoModelForCausalLM.from_pretrained('a', quantization_config=BitsAndBytesConfig(load_in_8bit=True) if a or b else None)"),
        ("with tok.as_target_tokenizer():\n    # why\n    y = tok(\n        x)\nz = tok(x)", "y = tok(text_target=x)\nz = tok(x)"),
        ("model.config.suppress_tokens = []", "model.generation_config.suppress_tokens = []"),
        ("from peft import LoraConfig, prepare_model_for_int8_training\nprepare_model_for_int8_training(m)", "from peft import LoraConfig, prepare_model_for_kbit_training\nprepare_model_for_kbit_training(m)"),
        ("from trl import ORPOConfig as C\nC", "from trl.experimental.orpo import ORPOConfig as C\nC"),
        ("from trl import setup_chat_format, GRPOConfig", "from trl import GRPOConfig"),
        ("from datasets import load_metric\nload_metric('rouge').compute()['rouge1'].mid.fmeasure", "from evaluate import load as load_metric\nload_metric('rouge').compute()['rouge1']"),
        ("transformers.ViTFeatureExtractor", "transformers.ViTImageProcessor"),
        ("transformers.AdamW(p, 1e-5, correct_bias=True)", "torch.optim.AdamW(p, 1e-5, eps=1e-6, weight_decay=0.0)"),
        ("SFTTrainer(m, SFTConfig(learning_rate=1), max_seq_length=None)", "SFTTrainer(m, SFTConfig(learning_rate=1, max_length=1024, bf16=False))"),
        ("c = SFTConfig(learning_rate=1, bf16=True)\nn = 9\nSFTTrainer(m, c, max_seq_length=n)", "c = SFTConfig(learning_rate=1, bf16=True)\nn = 9\nSFTTrainer(m, dataclasses.replace(c, max_length=n))"),
        ("d = {'evaluation_strategy': 'no'}\nif x:\n    d['evaluation_strategy'] = 'epoch'\nTrainingArguments(**d)", "d = {'eval_strategy': 'no'}\nif x:\n    d['eval_strategy'] = 'epoch'\nTrainingArguments(**d)"),
        ("def make(**d):\n    TrainingArguments(**d)\nmake(warmup_ratio=0.1); make(warmup_steps=9); make(warmup_ratio=r, warmup_steps=0)", "make(warmup_steps=0.1); make(warmup_steps=9); make(warmup_steps=r)"),
        ("d = {}\nif a:\n    d['load_in_4bit'] = True\nelif b:\n    d['load_in_8bit'] = True\nAutoModelForCausalLM.from_pretrained('a', **d)", "if a:\n    d['quantization_config'] = BitsAndBytesConfig(load_in_4bit=True)\nelif b:\n    d['quantization_config'] = BitsAndBytesConfig(load_in_8bit=True)\nAutoModelForCausalLM.from_pretrained('a', **d)"),
        ("TrainingArguments(warmup_ratio=1.0, per_gpu_train_batch_size=None, per_device_train_batch_size=2)", "TrainingArguments(warmup_steps=0.999999, per_device_train_batch_size=2)"),
        ("TrainingArguments(fsdp_transformer_layer_cls_to_wrap='L')", "TrainingArguments(fsdp_config={'transformer_layer_cls_to_wrap': 'L'})"),
        ("a = SFTConfig(); a.group_by_length = True; a.max_seq_length = 5; a.warmup_ratio = r", "a.train_sampling_strategy = 'group_by_length'; a.max_length = 5; a.warmup_steps = r"),
        ("self.t.encode_plus(a, None, True, padding=False, pad_to_max_length=x, max_length=4)", "self.t(a, None, add_special_tokens=True, padding='max_length' if x else False, truncation=True, max_length=4)"),
        ("tok(a, pad_to_max_length=True)[:tok.max_len]", "tok(a, padding=True)[:tok.model_max_length]"),
        ("from transformers import *\nAdamW(p)", "from torch.optim import AdamW\nAdamW(p, eps=1e-6, weight_decay=0.0)"),
        ("transformers.AutoModelWithLMHead.from_pretrained('bloom', dtype=t); open('gilbert.txt')", "transformers.AutoModelForCausalLM.from_pretrained('bloom', dtype=t); open('gilbert.txt')"),
        ("def push_to_hub(t):\n    t.model.push_to_hub('a', use_auth_token=x)", "def push_to_hub(t):\n    t.model.push_to_hub('a', token=x)"),
        ("a = TrainingArguments(warmup_ratio=0.1); print(a.warmup_ratio)", "a = TrainingArguments(warmup_steps=0.1); print(a.warmup_steps)"),
        ("Trainer(tokenizer=t); options.add_eos_token = True", "Trainer(processing_class=t); options.add_eos_token = True"),
        ("model.save_pretrained('o', safe_serialization=False)", "model.save_pretrained('o')"),
        ("from accelerate import DistributedType\nDistributedType.TPU, Own.TPU", "DistributedType.XLA, Own.TPU"),
        ("from transformers import is_torch_tpu_available\nis_torch_tpu_available(check_device=False)", "is_torch_xla_available()"),
        ("a = TrainingArguments(); f(a.use_legacy_prediction_loop)", "f(False)"),
        ("import trl\ntraining_args, model_args = trl.TrlParser((SFTConfig, trl.ModelConfig)).parse()\nmodel_args.trust_remote_code", "training_args.trust_remote_code"),
        ("self.bert.get_head_mask(\n    None, 2)", "head_mask_of(self.bert, None, 2)"),
        ("class M:\n    def get_head_mask(self):\n        super().get_head_mask(None, 2)", "class M:\n    def get_head_mask(self):\n        head_mask_of(self, None, 2)"),
        ("d = {'adafactor': True}; e = d.copy(); e['adafactor'] = False; TrainingArguments(**e)", "d = {'optim': 'adafactor'}; e = d.copy(); e['optim'] = 'adamw_torch'; TrainingArguments(**e)"),
        ("class C(transformers.TrainerCallback):\n    def on_log(self):\n        self.on_save(tokenizer=t), self.on_best(tokenizer=t)", "class C(transformers.TrainerCallback):\n    def on_log(self):\n        self.on_save(processing_class=t), self.on_best(tokenizer=t)"),
        ("from transformers import AutoModelWithLMHead as M, set_seed\nM.from_pretrained(name)", "from transformers import set_seed\nM = AutoModelWithLMHead\nM.from_pretrained(name)"),
        ("class C(transformers.TrainerCallback):\n    def on_log(self, *a, tokenizer=None, **k):\n        tokenizer.x, own['tokenizer']", "class C(transformers.TrainerCallback):\n    def on_log(self, *a, processing_class=None, **k):\n        tokenizer = processing_class\n        tokenizer.x, own['tokenizer']"),
        ("class C(transformers.TrainerCallback):\n    def on_log(self, *a, **k):\n        'tokenizer' in k and k.get('tokenizer')", "class C(transformers.TrainerCallback):\n    def on_log(self, *a, **k):\n        'processing_class' in k and k.get('processing_class')"),
    ],
)  # fmt: skip
def test_a_stale_call_is_written_as_the_installed_release_takes_it(migrated, old, new):
    after = ast.parse(text_of(migrated(IMPORTS + old))).body
    expected = ast.parse(new).body
    assert list(map(ast.unparse, after[-len(expected) :])) == list(map(ast.unparse, expected))


@pytest.mark.parametrize(
    "code",
    [
        "d = {'KEY': x}; TrainingArguments(**dict(d, seed=1))",
        "d = {'KEY': x}; TrainingArguments(**(d | {'seed': 1}))",
        "d = {'KEY': x}; d |= {'KEY': y}; TrainingArguments(**d)",
        "d = {'KEY': x}; e = d.copy(); e['KEY'] = y; TrainingArguments(**e)",
        "d = OrderedDict(KEY=x); TrainingArguments(**copy.deepcopy(d))",
        "d = {}; d.setdefault('KEY', x); TrainingArguments(**d)",
        "d = {'train': {'KEY': x}, 'own': {'no_cuda': x}}; TrainingArguments(**d['train'])",
        "d = {'train': {}}; d['train']['KEY'] = x; TrainingArguments(**d['train'])",
        "d = dict(small={'KEY': x}, large=dict(KEY=y)); TrainingArguments(**d.get(size, {'KEY': z}))",
        "d = SimpleNamespace(KEY=x); TrainingArguments(**vars(d))",
        "for d in [{'KEY': x}, {'KEY': y}]:\n    TrainingArguments(**d)",
        "grid = {'a': {'KEY': x}}\nfor name, d in grid.items():\n    TrainingArguments(**d)",
        "def make(d=None):\n    TrainingArguments(**(d or {'KEY': x}))",
        "d = {'KEY': x}; TrainingArguments(**{k: v for k, v in d.items() if v is not None})",
        "class C:\n    d: dict = field(default_factory=lambda: {'KEY': x})\nTrainingArguments(**C().d)",
        "class C:\n    @property\n    def d(self):\n        return {'KEY': x}\nTrainingArguments(**C().d)",
    ],
)
def test_a_key_is_followed_through_copies_merges_and_tables(migrated, code):
    assert text_of(migrated(IMPORTS + code.replace("KEY", "no_cuda"))).endswith(code.replace("KEY", "use_cpu"))


@pytest.mark.parametrize(
    "code",
    [
        "d = {'no_cuda': x}; TrainingArguments(**{k: v for k, v in d.items() if k != 'no_cuda'})",
        "d = {'no_cuda': x}; e = d.copy(); del e['no_cuda']; TrainingArguments(**e)",
        "TrainingArguments('o', eval_strategy='no', warmup_steps=0.1)",
        "AutoModelForCausalLM.from_pretrained('a', torch_dtype=t, low_cpu_mem_usage=True)",
        "try:\n    Trainer(processing_class=t)\nexcept TypeError:\n    Trainer(tokenizer=t)",
        "d = {}\nif old_version:\n    d['evaluation_strategy'] = 'no'\nTrainingArguments(**d)",
        "from unsloth import FastLanguageModel\nFastLanguageModel.from_pretrained('a', load_in_4bit=True)",
        "from pyannote.audio import Model\nModel.from_pretrained('a', use_auth_token=t)",
        "class Own(Trainer):\n    def __init__(self, tokenizer, **more):\n        self.tokenizer = tokenizer\nOwn(tokenizer=t)",
        "class MyTrainer:\n    tokenizer = 1\ntrainer = MyTrainer(tokenizer=t)\ntrainer.tokenizer",
        "model = Net(self.config.max_length, cfg.config.temperature)",
        "model = transformers.AutoModel.from_pretrained('a')\nmodel.config.temperature = 0.05",
        "training_args = parser.parse_args()\ntraining_args.no_cuda",
        "bpe.train(model_path='x')",
        "class Own:\n    def get_head_mask(self): pass\n    def on_log(self, tokenizer): pass\nOwn().get_head_mask()",
        "model_args.torch_dtype",
        "import utils\nutils.invert_attention_mask(mask)",
        "t = AutoTokenizer.from_pretrained('mbart'); t.prepare_seq2seq_batch(a, 'en_XX', b, 'ro_RO')",
        "def f(to=None):\n    TrainingArguments(report_to=to if to is not None else 'none')\nf()",
        "def walk(node):\n    first, rest = node\n    first()\n    walk(rest)",
    ],
)
def test_code_that_works_is_left_alone(migrated, code):
    assert migrated(IMPORTS + code).steps == ()


@pytest.mark.parametrize(
    "code",
    [
        "d = {'logging_dir': 'a', 'warmup_ratio': 0.1}\nTrainingArguments(**d)\nprint(d['logging_dir'], d.get('warmup_ratio'))",
        "d = {'no_cuda': x}; print('no_cuda' in d); TrainingArguments(**d)",
        "d = {'no_cuda': x}; e = {**d}; print(e['no_cuda']); TrainingArguments(**e)",
        "d = {}; d.update(no_cuda=x); print(d['no_cuda']); TrainingArguments(**d)",
        "d = Namespace(no_cuda=x); getattr(d, 'no_cuda', 0); TrainingArguments(**vars(d))",
        "d = {'no_cuda': x}; '{no_cuda}'.format(**d); TrainingArguments(**d)",
        "def own(no_cuda): pass\nd = {'no_cuda': x}; own(**d); TrainingArguments(**d.copy())",
        "runs = [{'no_cuda': x}]; [each.get('no_cuda') for each in runs]; TrainingArguments(**runs[n])",
        "runs = [{'no_cuda': x}]; TrainingArguments(**runs[n]); max(runs, key=lambda each: each.get('no_cuda'))",
        "d = Namespace(no_cuda=x); print(d.no_cuda); TrainingArguments(**vars(d))",
        "tok.encode_plus(tok.tokenize(text))",
        "with tok.as_target_tokenizer():\n    y = tok.encode(x)",
    ],
)
def test_a_stale_call_stays_where_the_plain_edit_would_change_its_meaning(migrated, code):
    assert migrated(IMPORTS + code).steps == ()


@pytest.mark.parametrize(
    ("error", "old", "new"),
    [
        ("No module named 'transformers.modeling_bert'", "from transformers.modeling_bert import BertModel", "from transformers import BertModel"),
        ("cannot import name 'Warm' from 'transformers'", "from transformers import Warm, Trainer", "from transformers import Trainer"),
        ("'seaborn-dark' is not a valid package style", "plt.style.use('seaborn-dark'); f('seaborn')", "plt.style.use('seaborn-v0_8-dark'); f('seaborn')"),
        ("Could not infer dtype of tokenizers.Encoding", "f(t.apply_chat_template(m))", "f(t.apply_chat_template(m, return_dict=False))"),
        ("no attribute 'hf_device_map'", "f'{m.hf_device_map}'", """f'{getattr(m, "hf_device_map", {"": m.device})}'"""),
        ("create_model_card() got an unexpected keyword", "import os\nt.create_model_card(**k)", "import os\nimport transformers\ntransformers.Trainer.create_model_card(t, **k)"),
        ("Field 'use_cache' expected bool, got NoneType", "from transformers import AutoModel as M\nM.from_pretrained(n, use_cache=c, dtype=t)", "from transformers import AutoModel as M\nM.from_pretrained(n, use_cache=bool(c), dtype=t)"),
        ("Applying a PEFT adapter to `lm_head` is not supported", "f(['q_proj', 'lm_head'], ['lm_head'])", "f(['q_proj'], ['lm_head'])"),
    ],
)  # fmt: skip
def test_what_the_index_does_not_know_waits_for_its_error(migrated, error, old, new):
    assert (text_of(migrated(old, error)), text_of(migrated(old))) == (new, old)


def test_each_section_of_a_config_keeps_its_own_values(migrated):
    files = {
        "train.py": "from transformers import TrainingArguments\nTrainingArguments(**cfg[stage])",
        "a.yaml": "one:\n  warmup_ratio: 0.1\ntwo:\n  warmup_ratio: 0.2\nthree:\n  warmup_steps: 5\n",
    }
    assert text_of(migrated(files, "keyword argument 'warmup_ratio'"), "a.yaml") == files["a.yaml"].replace(
        "ratio", "steps"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "train:\n  seed: 1\n  KEY: 0.1  # why\n  bf16: true\nbench:\n  requests: 9\n  warmup_ratio: 0.2\n"),
        ("a.toml", "[train]\nseed = 1\nKEY = 0.1  # why\nbf16 = true\n[bench]\nrequests = 9\nwarmup_ratio = 0.2\n"),
        ("a.ini", "[train]\r\nseed: 1\r\nKEY = 0.1\r\n; warmup_ratio = 1\r\n[bench]\r\nrequests = 9\r\nwarmup_ratio = 0.2\r\n"),
    ],
)  # fmt: skip
def test_a_key_is_renamed_in_its_place_and_not_in_the_section_of_another_program(migrated, name, text):
    files = {"train.py": "from transformers import TrainingArguments\nTrainingArguments(**cfg)"}
    files[name] = text.replace("KEY", "warmup_ratio")
    assert text_of(migrated(files, "keyword argument 'warmup_ratio'"), name) == text.replace("KEY", "warmup_steps")


def test_the_flags_that_trls_parser_refuses_are_mended_in_a_makefile(migrated):
    code = """
        import trl
        def main(model_args):
            torch_dtype = model_args.torch_dtype
        trl.TrlParser((trl.SFTConfig, trl.ModelConfig))
    """
    old = "RATE = --warmup_ratio $(W)\nall:\n\tpython train.py --torch_dtype auto --overwrite_output_dir $(RATE) --use_mps_device $(ARGS)\n"
    Path("Makefile").write_text(old)
    assert used_texts(["make all"], []) == {"Makefile": old}
    error = "not used by the `HfArgumentParser`: ['--torch_dtype', 'auto', '--overwrite_output_dir', '--warmup_ratio']"
    done = migrated({"train.py": code, "Makefile": old}, error, "make all")
    assert (
        text_of(done, "Makefile")
        == "RATE = --warmup_steps $(W)\nall:\n\tpython train.py --dtype auto $(RATE) $(ARGS)\n"
    )
    assert "torch_dtype = model_args.dtype" in text_of(done)


@pytest.mark.parametrize(
    ("name", "text", "loads"),
    [
        ("a.toml", "[[data]]\na = 1\n[model]\nb = 1\n[[data]]\na = 2\n[train]\nwarmup_ratio = 0.1\n", "warmup_steps = 0.1"),
        ("a.ini", "[train]\nwarmup_ratio = 0.1\nwarmup_steps = 0 ; unused\n", "warmup_steps = 0.1"),
        ("a.ini", "[train]\nwarmup_ratio = 0.1\nrun_name = %(warmup_ratio)s\n", "warmup_ratio = 0.1"),
    ],
)  # fmt: skip
def test_spread_tables_comments_and_references_keep_their_meaning(migrated, name, text, loads):
    files = {"train.py": "from transformers import TrainingArguments\nTrainingArguments(**cfg)", name: text}
    lines = text_of(migrated(files, "keyword argument 'warmup_ratio'"), name).splitlines()
    assert [line for line in lines if line.startswith("warmup")] == [loads]


@pytest.mark.parametrize(("keyword", "is_defined"), [("evaluation_strategy", True), ("eval_strategy", False)])
def test_old_code_still_finds_the_norm_layers_that_it_exempts_from_decay(migrated, keyword, is_defined):
    code = "from transformers.pytorch_utils import ALL_LAYERNORM_LAYERS\nget_parameter_names(m, ALL_LAYERNORM_LAYERS)\n"
    text = text_of(migrated(f"{IMPORTS}{code}TrainingArguments({keyword}='no')"))
    assert ("ALL_LAYERNORM_LAYERS = " in text, "pytorch_utils" not in text) == (is_defined, is_defined)


def test_a_refused_flag_of_one_word_is_found(migrated):
    code = "from transformers import HfArgumentParser, TrainingArguments\nHfArgumentParser(TrainingArguments)"
    done = migrated(code, "not used by the HfArgumentParser: ['--adafactor']", "python train.py --adafactor")
    assert done.project.command[2:] == ["--optim", "adafactor"]


def test_ids_get_the_special_tokens_and_the_segments_that_their_texts_would(migrated):
    code = "ids, segments = t.build_inputs_with_special_tokens(*parts), t.create_token_type_ids_from_sequences(*parts)"
    new = text_of(migrated(code, "has no attribute build_inputs_with_special_tokens"))
    tokenizer = BertTokenizer(
        vocab={word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b"])}
    )
    for texts in (["b b"], ["b", "a b a"]):
        made = {"t": tokenizer, "parts": tokenizer(texts, add_special_tokens=False)["input_ids"]}
        exec(new, made)
        assert (made["ids"], made["segments"]) == (tokenizer(*texts)["input_ids"], tokenizer(*texts)["token_type_ids"])


def test_a_definition_is_indented_as_its_file_is(migrated):
    text = text_of(migrated("def f(t):\n\treturn t.prepare_seq2seq_batch(x)\n"))
    assert "def seq2seq_batch_of" in text and "\n " not in text


@pytest.mark.parametrize(
    ("flag", "value"), [("--overwrite_output_dir", True), ("--overwrite_output_dir false", False), ("", False)]
)
def test_a_removed_switch_is_read_as_the_command_set_it(migrated, flag, value):
    code = "from transformers import TrainingArguments\nif not training_args.overwrite_output_dir: resume()"
    assert f"if not {value}:" in text_of(migrated(code, command=f"python train.py {flag}"))


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("TrainingArguments(gradient_accumulation_steps=n)", "each batch counted alike"),
        ("SFTTrainer(m, train_dataset=rows, max_seq_length=9)", "joined with no chat template"),
        ("SFTTrainer(m, train_dataset=rows.map(lambda row: {'labels': []}), max_seq_length=9)", "Labels that the rows bring"),
        ("DPOTrainer(m, beta=0.1)", "Prompts are no longer cut"),
        ("model.resize_token_embeddings(9)", "start at the mean"),
    ],
)  # fmt: skip
def test_what_cannot_be_kept_is_said_only_of_code_that_is_older_than_the_change(migrated, tmp_path, code, says):
    stale = IMPORTS.replace(", SFTConfig", "").replace(", DPOConfig", "") + "TrainingArguments(warmup_ratio=0.1)\n"
    (tmp_path / "requirements.txt").write_text("transformers==4.40.2\ntrl==0.8.6")
    assert says in differences(migrated(stale + code))
    (tmp_path / "requirements.txt").write_text("transformers==5.14.1")
    assert says not in differences(migrated(stale + code.replace("max_seq_length", "args").replace("beta", "args")))


def test_nothing_moves_past_the_installed_release(migrated):
    code = IMPORTS + "Trainer(m, TrainingArguments(evaluation_strategy='no', warmup_ratio=0.1), tokenizer=t)"
    assert text_of(migrated(code, transformers="4.57.1")).endswith(
        "(eval_strategy='no', warmup_ratio=0.1), tokenizer=t)"
    )


def test_a_keyword_whose_loss_would_change_the_objective_stays(migrated):
    migration = migrated(IMPORTS + "DPOConfig(rpo_alpha=0.5, max_prompt_length=64)")
    assert (migration.stuck, "rpo_alpha=0.5" in text_of(migration)) == ({"rpo_alpha"}, True)
    assert "Prompts are no longer cut" in differences(migration)


def test_a_dict_in_another_module_is_edited_there(migrated):
    files = {
        "train.py": "from transformers import TrainingArguments\nfrom conf import OPTIONS\nTrainingArguments(**OPTIONS)",
        "conf.py": "OPTIONS = {\n    'logging_dir': 'logs',  # old\n    'evaluation_strategy': 'no',\n}\n",
    }
    assert text_of(migrated(files), "conf.py") == "OPTIONS = {\n    'eval_strategy': 'no',\n}\n"


def test_a_config_that_is_handed_on_whole_is_edited_but_for_the_keys_that_the_code_reads(migrated):
    files = {
        "train.py": "from transformers import TrainingArguments\nTrainingArguments(**cfg['fit'])\nprint(cfg['logging_dir'])",
        "a.yaml": "logging_dir: x\nfit:\n  evaluation_strategy: epoch\n  group_by_length: true\n  overwrite_output_dir: true\n",
    }
    after = text_of(migrated(files, "unexpected keyword argument 'evaluation_strategy'"), "a.yaml")
    assert after == "logging_dir: x\nfit:\n  eval_strategy: epoch\n  train_sampling_strategy: group_by_length\n"
    assert migrated(files, "KeyError: 'rows'").steps == ()


def test_the_flags_of_a_parser_are_edited_in_the_command(migrated):
    code = "from transformers import HfArgumentParser, TrainingArguments\nHfArgumentParser((Own, TrainingArguments))"
    command = "python train.py --group_by_length --evaluation_strategy no --overwrite_output_dir --seed 1"
    after = migrated(code, "not used by the HfArgumentParser: ['--group_by_length']", command).project.command
    assert " ".join(after[2:]) == "--train_sampling_strategy group_by_length --eval_strategy no --seed 1"


def test_only_a_data_sets_columns_are_read_whole(migrated):
    code = "def f(row):\n    return tok(row['text'])\nrows = load()\nwords = rows['train']['text']\ntok(words)\n"
    after = text_of(migrated(code, "ValueError: text input must be of type `str`"))
    assert after == code.replace("['train']['text']", "['train']['text'][:]")


def test_the_pin_has_all_that_the_code_calls_and_the_jobs_own_pins_move_with_the_code(migrated):
    files = {
        "train.py": IMPORTS + "SFTTrainer(m, SFTConfig(), max_seq_length=5)",
        "go.sh": "pip install trl==0.9.6 rich==1\n",
    }
    migration = migrated(files)
    assert "trl==0.9.6" in migration.pin
    assert text_of(migration, "go.sh") == "pip install trl==1.20.0 rich==1\n"


def test_line_endings_and_comments_stay(migrated):
    code = "from transformers import TextDataset, TrainingArguments\r\nTextDataset\r\nTrainingArguments(\r\n    no_cuda=True,  # laptop\r\n)\r\n"
    after = migrated({"train.py": code}).project.texts["train.py"]
    assert "use_cpu=True,  # laptop\r\n" in after
    assert "\n" not in after.replace("\r\n", "")


def test_images_are_still_padded_to_the_largest_and_masked(migrated):
    code = "import torch\nbatch = processor.pad([torch.ones(3, 1, 2), torch.ones(3, 2, 1)], return_tensors='pt')"
    names = {}
    exec(text_of(migrated(code, "DetrImageProcessor.pad() got an unexpected keyword argument")), names)
    assert (
        names["batch"]["pixel_mask"].tolist()
        == names["batch"]["pixel_values"][:, 0].tolist()
        == [[[1, 1], [0, 0]], [[1, 0], [1, 0]]]
    )


def test_a_class_of_the_project_that_has_the_configs_name_is_not_taken_for_it(migrated):
    files = {
        "train.py": "from trl import DPOTrainer\nfrom own import DPOConfig\nDPOTrainer(m, args=parse(DPOConfig), beta=b)",
        "own.py": "import transformers\nclass DPOConfig(transformers.TrainingArguments):\n    beta: float = 0.1",
    }
    made = "trl.DPOConfig(**shared_training_arguments(parse(DPOConfig)))"
    assert text_of(migrated(files)).endswith(f"DPOTrainer(m, args=dataclasses.replace({made}, beta=b))")


def test_a_step_that_never_ends_leaves_no_edit(migrated, monkeypatch):
    def endless(scene):
        yield Update([("train.py", Edit(0, 0, "#"))], "again")

    monkeypatch.setattr("ftlog_repro.patch.migration.migrate._FOR_WHAT_FAILS", [endless])
    assert text_of(migrated("x = 1")) == "x = 1"


def test_a_keyword_that_the_code_filters_out_is_reported_as_lost(migrated):
    code = "Trainer(tokenizer=t)\nall = {'warmup_ratio': 0.1}\nSFTConfig(**{k: all[k] for k in all if k in fields(SFTConfig)})"
    assert "warmup_ratio is lost. It is now warmup_steps." in differences(migrated(IMPORTS + code))


@pytest.mark.parametrize(("saved", "is_kept"), [("bfloat16", True), ("float32", False)])
def test_a_cached_config_is_read_without_the_hubs_library(migrated, tmp_path, monkeypatch, saved, is_kept):
    snapshot = tmp_path / "hub" / "models--someone--base" / "snapshots" / "0"
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text(f'{{"torch_dtype": "{saved}"}}')
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    code = IMPORTS + "AutoModelForCausalLM.from_pretrained('someone/base', use_auth_token=t)"
    assert ("dtype='float32'" in text_of(migrated(code))) == is_kept
