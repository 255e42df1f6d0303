"""The tools whose configs are understood, and how each is recognised."""

from collections.abc import Callable
from typing import NamedTuple

from ftlog.sources.config import axolotl, examples, llama_factory, trl
from ftlog.sources.config.config import Config


class Tool(NamedTuple):
    """A file is a tool's if it names its `model` so, has `fewest_marks` of its `marks`, and nothing `foreign`."""

    name: str
    read: Callable[[Config], None]
    model: str
    marks: str
    fewest_marks: int
    # The file describes training if one of these is on.
    trains: str
    foreign: str = ""


_MODEL = "model_name_or_path"
# Only a script of one's own takes these, and then TrainingArguments' defaults need not hold.
_HOMEMADE = (
    "batch_size train_batch_size micro_batch_size epochs num_epochs lr max_len training train trainer lora peft data"
)
_NOT_IN_EXAMPLES = f"{_HOMEMADE} use_peft use_lora lora_r lora_rank load_in_4bit load_in_8bit"
_TRL_DATA = "dataset_name datasets dataset_mixer dataset_mixture"
_TRL_TRAINS = (
    "per_device_train_batch_size learning_rate num_train_epochs max_steps gradient_accumulation_steps "
    "gradient_checkpointing optim use_peft packing reward_funcs loss_type beta"
)
_TRL = Tool("trl", trl.read_trl, _MODEL, trl.MARKS, 2, _TRL_TRAINS, _HOMEMADE)
_TOOLS = (
    Tool("axolotl", axolotl.read_axolotl, "base_model", axolotl.MARKS, 2, "datasets pretraining_dataset micro_batch_size"),
    Tool("LLaMA-Factory", llama_factory.read_llama_factory, _MODEL, llama_factory.MARKS, 2, "do_train"),
    Tool("LLaMA-Factory", llama_factory.read_v1, "model", llama_factory.V1_MARKS, 3, "train_dataset"),
    _TRL,
    Tool("transformers", examples.read_example, _MODEL, examples.MARKS, 1, "do_train", _NOT_IN_EXAMPLES),
)  # fmt: skip
# All that trl needs. With further options and none about training, the file is for some other job.
_SHORTEST_TRL = {_MODEL, *_TRL_DATA.split(), "dataset_config", "output_dir", "report_to", "dtype", "bf16"}


def tool_of(config: Config) -> Tool | None:
    # Both trl and the examples take these, and only the examples need do_train.
    shared = {"max_seq_length", "dataset_name"} if config.given("do_train") else set()

    def marks(tool: Tool) -> int:
        return len(set(config.given(tool.marks)) - shared)

    possible = [tool for tool in _TOOLS if config.given(tool.model) and not config.given(tool.foreign)]
    if marked := [tool for tool in possible if marks(tool) >= tool.fewest_marks]:
        return max(marked, key=marks)
    return _TRL if _TRL in possible and config.given(_TRL_DATA) and not config.given("do_train") else None


def signs_of_training(config: Config, tool: Tool) -> list[str]:
    is_shortest = tool is _TRL and config.values.keys() <= _SHORTEST_TRL
    return config.switched_on(_TRL_DATA if is_shortest else tool.trains)
