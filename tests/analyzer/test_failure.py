import pytest

from ftlog.run.failure import Failure

KEYWORD = "TypeError: {}__init__() got an unexpected keyword argument '{}'"
MODULES = "ValueError: Target modules {} not found in the base model. {}"
LOOKUP = "IndexError: index out of range in self"
NO_LOSS = "ValueError: The model did not return a loss from the inputs, only the following keys: {}. For reference"
DEVICES = "RuntimeError: Expected all tensors to be on the same device, but {}"
PAIRS = [
    (DEVICES.format("found at least two devices, cuda:0 and cpu!"), DEVICES.format("got index is on cpu, different from other tensors on cuda:0 (when checking argument in method wrapper_CUDA__index_select)"), "reworded"),
    (KEYWORD.format("", "no_cuda"), KEYWORD.format("TrainingArguments.", "no_cuda"), "same"),
    (KEYWORD.format("", "evaluation_strategy"), KEYWORD.format("", "no_cuda"), "different"),
    (KEYWORD.format("", "tokenizer"), KEYWORD.format("", "packing"), "different"),
    (MODULES.format("['q', 'v']", "Check them."), MODULES.format("{'v', 'q'}", "Please try again."), "same"),
    (MODULES.format("['q', 'v']", ""), MODULES.format("['q', 'dense']", ""), "different"),
    (NO_LOSS.format("logits,past_key_values"), NO_LOSS.format("logits"), "same"),
    ("IndexError: Target 3 is out of bounds.", "IndexError: Target 4 is out of bounds.", "other figures"),
    ("OSError: no file in /data/one/x.bin", "OSError: no file in /srv/two", "same"),
    ("ValueError: `.half()` is not supported for quantized model.", "ValueError: `.half()` is not allowed for a quantized model.", "reworded"),
    ("ValueError: the save and eval strategy must match", "ValueError: saving steps have to be a round multiple of 3", "different"),
    ("ValueError: index out of range in self", LOOKUP, "reworded"),
    ("RuntimeError: CUDA error: device-side assert triggered", LOOKUP, "cpu form"),
    ("RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`", LOOKUP, "unspecific"),
    ("", LOOKUP, "unstated"),
    (LOOKUP, "", "different"),
]  # fmt: skip


@pytest.mark.parametrize(("logged", "met", "likeness"), PAIRS)
def test_likeness(logged, met, likeness):
    assert Failure.parse(logged).likeness(Failure.parse(met)) == likeness


def test_the_same_message_from_another_operation_is_not_the_same():
    assert Failure.parse(LOOKUP, "embedding").likeness(Failure.parse(LOOKUP, "index_select")) == "reworded"


def test_a_cuda_kernels_complaint_has_a_cpu_form_in_the_same_operation():
    logged = "RuntimeError: \"nll_loss_forward_reduce_cuda_kernel_2d_index\" not implemented for 'Float'"
    met = Failure.parse("RuntimeError: expected scalar type Long but found Float", "cross_entropy")
    assert [Failure.parse(logged, name).likeness(met) for name in ("cross_entropy", "mse_loss")] == [
        "cpu form",
        "different",
    ]
